"""A run's events: stored in order, and passed on to whoever watches the run."""

import time
from collections.abc import Sequence
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field
from sqlalchemy import select, update

from core.redaction import redact
from core.store.database import Database, Transaction, after_commit
from core.store.queue.job import JobName, Queue
from core.store.tables import EventRow, RunRow, WatcherRow
from core.stored import Stored
from pipelines.runs.outcomes import Ending, Question
from pipelines.runs.status import ACTIVE

if TYPE_CHECKING:
    from core.store.queue.worker import Worker

TICKET_JOB = JobName("report-to-ticket", Queue.BACKGROUND)
"""The job that watches every run on behalf of its ticket."""


class EventKind(StrEnum):
    STEP = "step"
    QUESTION = "question"
    ANSWERED = "answered"
    MESSAGE = "message"
    CHECKS_FAILED = "checks failed"
    DELAYED = "delayed"
    ENDED = "ended"


class Event(Stored):
    kind: EventKind
    text: str
    """Markdown."""
    public_text: str = Field(default="", alias="discreet")
    """The same for a public place: status and links only."""
    remark: str = ""
    """A message in short, as people read it."""
    question: Question | None = None
    answers: int | None = None
    """The number of the question that is now settled."""
    ending: Ending | None = None
    number: int = 0


async def record(worker: "Worker", tx: Transaction, run: RunRow, events: Sequence[Event]) -> None:
    """The caller holds the run's row, so that numbers are committed in order."""
    for event in events:
        run.events = event.number = run.events + 1
        if event.question:
            event.question.number = event.number
        outcome = event.ending.outcome if event.ending else None
        body = redact(event.model_dump_json())
        tx.add(EventRow(run=run.id, number=event.number, kind=event.kind, outcome=outcome, body=body))
    if not events:
        return
    run.updated = time.time()
    after_commit(tx, partial(worker.nudge, f"events:{run.id}"))
    if any(event.kind is not EventKind.STEP for event in events):
        after_commit(tx, partial(worker.nudge, f"news:{run.id}"))
    for watcher in await tx.scalars(select(WatcherRow).where(WatcherRow.run == run.id)):
        # A watcher that is behind already has work queued, and reads on until it has caught up.
        if watcher.cursor == run.events - len(events) or events[-1].kind is not EventKind.STEP:
            job = JobName(watcher.job, Queue.BACKGROUND)
            await worker.enqueue(tx, job, f"{run.id} {watcher.address}", watcher.lane or run.lane)


async def after(reader: Transaction, run: int, number: int, kind: EventKind | None = None) -> list[Event]:
    query = select(EventRow.body).where(EventRow.run == run, EventRow.number > number).order_by(EventRow.number)
    bodies = await reader.scalars(query.where(EventRow.kind == kind) if kind else query)
    return [Event.model_validate_json(body) for body in bodies]


async def undelivered(db: Database, job: str, run: int, address: str) -> list[Event]:
    async with db.reading() as reader:
        return await after(reader, run, (await reader.get_one(WatcherRow, (run, job, address))).cursor)


async def advance_cursor(tx: Transaction, job: str, run: int, address: str, number: int) -> None:
    await tx.execute(select(RunRow.id).where(RunRow.id == run).with_for_update())  # in step with `record`
    this = WatcherRow.run == run, WatcherRow.job == job, WatcherRow.address == address
    await tx.execute(update(WatcherRow).where(*this, WatcherRow.cursor < number).values(cursor=number))


async def until_news(worker: "Worker", run: int, cursor: int, seconds: float) -> None:
    """Let steps pile up for a while, so that a report is not edited for each. Anything else ends the wait."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        async with worker.db.reading() as reader:
            row, news = await reader.get_one(RunRow, run), await after(reader, run, cursor)
        if row.status not in ACTIVE or any(event.kind is not EventKind.STEP for event in news):
            return
        await worker.pause(f"news:{run}", min(left, 0.5))
