"""Stores a run's events in order, and passes them on to whoever watches the run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select, update

from core.redaction import redact
from core.store.database import Transaction, after_commit
from core.store.queue.job import JobName, Queue
from core.store.queue.worker import Worker
from core.store.tables import EventRow, RunRow, WatcherRow
from pipelines.runs.events import Event, EventKind
from pipelines.runs.status import ACTIVE


async def record(worker: Worker, tx: Transaction, run: RunRow, events: Sequence[Event]) -> None:
    """Store the events. The caller holds the run's row, so that numbers are committed in order."""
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


@dataclass(frozen=True)
class Watcher:
    """A thread or a ticket that a job tells of one run's events."""

    worker: Worker
    job: str
    run: int
    address: str

    async def undelivered(self) -> list[Event]:
        async with self.worker.db.reading() as reader:
            row = await reader.get_one(WatcherRow, (self.run, self.job, self.address))
            return await after(reader, self.run, row.cursor)

    async def advance_cursor(self, tx: Transaction, number: int) -> None:
        await tx.execute(select(RunRow.id).where(RunRow.id == self.run).with_for_update())  # in step with `record`
        this = update(WatcherRow).filter_by(run=self.run, job=self.job, address=self.address)
        await tx.execute(this.where(WatcherRow.cursor < number).values(cursor=number))

    async def until_news(self, cursor: int, seconds: float) -> None:
        """Let steps pile up for a while, so that a report is not edited for each. Anything else ends the wait."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            async with self.worker.db.reading() as reader:
                row = await reader.get_one(RunRow, self.run)
                news = await after(reader, self.run, cursor)
            if row.status not in ACTIVE or any(event.kind is not EventKind.STEP for event in news):
                return
            await self.worker.pause(f"news:{self.run}", min(deadline - time.monotonic(), 0.5))
