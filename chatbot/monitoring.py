"""This module serves `/healthz`, `/readyz` and `/metrics`.

Metrics are read from the tables at each scrape, so they survive restarts and every worker gives the same ones. They
are totals, and name no project, person or ticket.
"""

import asyncio
import hmac
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from sqlalchemy import Text, cast, func, select, update
from sqlalchemy.exc import SQLAlchemyError

from chatbot.app import App
from chatbot.platforms.chat import Chat
from core.settings import secret_from_env
from core.store.database import Transaction
from core.store.queue.job import Queue
from core.store.tables import EventRow, MessageRow, OutboxRow, PostRow, RunRow, SpendRow, WorkerRow
from pipelines.runs.outcomes import Outcome
from pipelines.runs.status import AWAITING_PREREQUISITES, LIVE, RunStatus

TOKEN_VARIABLE = "THREADSMITH_METRICS_TOKEN"
READY_SECONDS = 3
DELAY_WINDOW_SECONDS = 300
_WAITS_FOR: dict[str, str] = {
    RunStatus.WORKING: "nothing",
    RunStatus.STOPPING: "nothing",
    RunStatus.AWAITING_APPROVAL: "approval",
    RunStatus.AWAITING_ANSWER: "answer",
    **dict.fromkeys(AWAITING_PREREQUISITES, "prerequisites"),
}
_TOKEN_KINDS = ("input", "cache_read", "cache_write", "output")


def add_routes(routes: web.Application, app: App, chats: Sequence[Chat]) -> None:
    token = secret_from_env(TOKEN_VARIABLE)

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        away = [chat.platform for chat in chats if not await chat.is_ready()]
        try:
            await asyncio.wait_for(_write_something(app), READY_SECONDS)
        except (SQLAlchemyError, OSError):  # OSError covers the timeout too
            away.append("database")
        if away:
            return web.Response(text=f"not ready: {', '.join(away)}", status=503)
        return web.Response(text="ok")

    async def metrics(request: web.Request) -> web.Response:
        if not token:  # even on loopback, since a request through a local proxy looks like any other
            raise web.HTTPNotFound(text=f"Metrics are served only with {TOKEN_VARIABLE} set.")
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, f"Bearer {token}".encode()):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        async with app.db.reading(is_slow=True) as reader:
            found = [*await _work(app, reader), *await _spending(reader), *await _runs(reader)]
        return web.Response(body=generate_latest(_Scrape(found)), headers={"Content-Type": CONTENT_TYPE_LATEST})

    routes.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])


async def _write_something(app: App) -> None:
    """Try a write, since a standby or a database whose disk is full answers queries and yet can store no event."""
    ours = update(WorkerRow).where(WorkerRow.id == app.worker.heartbeat.id)
    async with app.db.transaction(skips_the_line=True) as tx:
        await tx.execute(ours.values(lane=WorkerRow.lane))


@dataclass(frozen=True)
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def _metric(name: str, about: str, values: Mapping[Any, float], *labels: str) -> Metric:
    """Make a metric from `values`, whose keys are tuples of the labels' values."""
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(f"threadsmith_{name.removesuffix('_total')}", about, kind)
    for key, value in values.items():
        metric.add_sample(f"threadsmith_{name}", dict(zip(labels, key, strict=True)), float(value))
    return metric


async def _work(app: App, reader: Transaction) -> list[Metric]:
    worker = app.worker
    depths = {queue: asdict(await worker.backlog.depth(queue)) for queue in Queue}
    by_state = {(queue, state): count for queue, depth in depths.items() for state, count in depth.items()}
    others = await worker.heartbeat.of_lane(reader, worker.lane)
    behind = await reader.scalar(select(func.count()).where(PostRow.delivered < PostRow.revision))
    doubtful = OutboxRow.is_sent, OutboxRow.result.is_(None), OutboxRow.owner.is_(None)
    in_doubt = await reader.scalar(select(func.count()).where(*doubtful))
    return [
        _metric("queue_depth", "Jobs in the queue.", by_state, "queue", "state"),
        _metric("workers", "Live servers of this installation.", {(): 1 + sum(others.values())}),
        _metric("posts_undelivered", "Posts that chat has yet to show.", {(): behind or 0}),
        _metric("writes_in_doubt", "Outside writes that may or may not have arrived.", {(): in_doubt or 0}),
        _metric("turn_delay_seconds", "From a message to its first model call.", await _delays(reader), "quantile"),
    ]


async def _delays(reader: Transaction) -> dict[tuple[str, ...], float]:
    latest = select(MessageRow.id, MessageRow.received).order_by(MessageRow.id.desc()).limit(5000).subquery()
    of_turn = SpendRow.account == "turn:" + cast(latest.c.id, Text)
    began = select(func.min(SpendRow.at)).where(of_turn).scalar_subquery()
    recent = select(began - latest.c.received).where(began > time.time() - DELAY_WINDOW_SECONDS)
    delays = sorted(await reader.scalars(recent))
    return {(str(share),): delays[int(share * len(delays))] for share in (0.5, 0.9, 0.99) if delays}


async def _spending(reader: Transaction) -> list[Metric]:
    sums = (func.coalesce(func.sum(getattr(SpendRow, name)), 0) for name in ("usd", *_TOKEN_KINDS))
    calls, priced, usd, *tokens = (await reader.execute(select(func.count(), func.count(SpendRow.usd), *sums))).one()
    by_kind = {(kind,): n for kind, n in zip(_TOKEN_KINDS, tokens, strict=True)}
    return [
        _metric("model_calls_total", "Model calls.", {(): calls}),
        _metric("model_calls_unpriced", "Calls in progress, cut short or of unknown price.", {(): calls - priced}),
        _metric("tokens_total", "Tokens. cache_read counts the prompt cache's hits.", by_kind, "kind"),
        _metric("cost_dollars_total", "The cost of the calls that have a price.", {(): usd}),
    ]


async def _runs(reader: Transaction) -> list[Metric]:
    live = select(RunRow.status, func.count()).where(RunRow.status.in_(LIVE)).group_by(RunRow.status)
    standing = {(wait,): 0 for wait in _WAITS_FOR.values()}
    for status, count in await reader.execute(live):
        standing[(_WAITS_FOR[status],)] += count
    by_outcome = select(EventRow.outcome, func.count()).where(EventRow.outcome.is_not(None)).group_by(EventRow.outcome)
    ended = dict((await reader.execute(by_outcome)).all())
    endings = {(outcome,): ended.get(outcome, 0) for outcome in Outcome}
    return [
        _metric("runs", "Live runs, by what they wait for.", standing, "waits_for"),
        _metric("run_endings_total", "Endings of runs. A run that is taken up again ends again.", endings, "outcome"),
    ]
