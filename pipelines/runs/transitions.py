"""The three changes to a run's row: it resumes, it closes, it reopens. The caller holds the row."""

from sqlalchemy import ColumnElement, select

from core.errors import Refused
from core.store.database import Transaction, lock
from core.store.queue.worker import Worker
from core.store.tables import RunRow
from pipelines.pipeline import EXECUTE, PUSH, RECORD
from pipelines.reporting import status_text
from pipelines.runs import events
from pipelines.runs.events import Event, EventKind
from pipelines.runs.outcomes import Outcome, Wait
from pipelines.runs.state import RunState
from pipelines.settings import ProjectSettings

RUN_JOB = "run"


async def resume(worker: Worker, tx: Transaction, row: RunRow, state: RunState, *happened: Event) -> None:
    if not await worker.is_served(tx, row.lane):
        row.lane = worker.lane
    state.work.branch.is_behind = bool(state.work.branch.name)
    row.waits_for, row.state, row.version = None, state.model_dump_json(), row.version + 1
    await events.record(worker, tx, row, happened)
    await worker.enqueue(tx, RUN_JOB, row.id, row.lane)


async def close(
    worker: Worker,
    tx: Transaction,
    row: RunRow,
    state: RunState,
    settings: ProjectSettings | None,
    *,
    has_messages: bool = False,
) -> None:
    """End the run as `state.position.ending` says. A message that came too late for it starts a follow-up."""
    assert state.position.ending
    if row.lane != worker.lane and not await worker.is_served(tx, row.lane):
        row.lane = worker.lane
    if state.work.delivery.pull:  # the ticket's pull request is this run's to answer for from now on
        in_review = select(RunRow).where(*_others_on_its_ticket(row), RunRow.waits_for == Wait.REVIEW)
        for earlier in await tx.scalars(in_review):
            earlier.waits_for = None
    if state.position.ending.outcome.has_finished_change or state.position.ending.outcome is Outcome.NO_CHANGE:
        state.inbox.remarks_settled = len(state.inbox.remarks)
    closing = [answered(state, f"The run ended: {state.position.ending.outcome}.")] if state.position.question else []
    row.live, row.stopped_by, row.waits_for = None, None, Wait.REVIEW if state.work.delivery.pull else None
    row.state, row.version = state.model_dump_json(), row.version + 1
    await events.record(worker, tx, row, [*closing, await status_text.ending(tx, row, state, settings)])
    if has_messages and (state.is_done or state.position.ending.outcome is Outcome.BLOCKED):
        await reopen(worker, tx, row, state, EXECUTE)


async def reopen(worker: Worker, tx: Transaction, row: RunRow, state: RunState, step: str, *happened: Event) -> None:
    live = f"{row.tracker} {row.ticket}"
    await lock(tx, live)
    if later := await tx.scalar(select(RunRow.id).where(*_others_on_its_ticket(row), RunRow.live.is_not(None))):
        raise Refused(f"Run {later} is working on this ticket now.")
    is_new_request = any(event.kind is EventKind.MESSAGE for event in happened)
    if is_new_request and state.position.ending and state.position.ending.outcome is Outcome.BLOCKED:
        state.inbox.remarks_settled = len(state.inbox.remarks)  # people know that those were not done
    row.live, state.position.step, state.position.ending = live, step, None
    state.coding.attempts, state.coding.was_sent_back = 0, False
    if state.work.evidence.verification and state.work.evidence.verification.outcome is not Outcome.SUCCESS:
        state.work.evidence.verification = None
    await resume(worker, tx, row, state, *happened, Event(kind=EventKind.STEP, text=step))


def resume_point(state: RunState) -> str:
    """Where `retry` goes on from after an interruption. Work that fell short and was not delivered is unfinished."""
    if state.position.step not in (RECORD, PUSH):
        return state.position.step
    return (
        state.position.ending.resume_at
        if state.position.ending and not state.position.ending.outcome.is_successful
        else RECORD
    )


def answered(state: RunState, how: str) -> Event:
    question, state.position.question = state.position.question, None
    return Event(kind=EventKind.ANSWERED, text=how, answers=question.number if question else None)


def _others_on_its_ticket(row: RunRow) -> tuple[ColumnElement[bool], ...]:
    return RunRow.tracker == row.tracker, RunRow.ticket == row.ticket, RunRow.id != row.id
