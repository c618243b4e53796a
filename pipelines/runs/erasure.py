"""Takes messages that people have deleted out of a run: its events, its state and its conversations."""

from collections.abc import Collection

from sqlalchemy import select

from agent.erasure import ERASED, Eraser
from core.markdown import clip, prose
from core.redaction import redact_all
from core.store.database import Transaction
from core.store.queue.worker import Worker
from core.store.tables import EventRow, RunRow
from pipelines.runs import lifecycle
from pipelines.runs.events import Event, EventKind
from pipelines.runs.queries import state_of
from pipelines.runs.state import RunState
from pipelines.runs.status import ACTIVE


async def erase(worker: Worker, tx: Transaction, run: int, texts: Collection[str]) -> None:
    """Erase the run's messages that have these texts. A run that was given none of them is left undisturbed."""
    row = await tx.get_one(RunRow, run, with_for_update=True, populate_existing=True)
    remarks = await _erase_events(tx, run, Eraser(texts))
    if not remarks:
        return
    eraser = Eraser([*texts, *remarks])
    await eraser.erase(tx, f"run:{run}:")
    state = state_of(row)
    _erase_state(state, eraser, texts, remarks)
    # A worker has the messages in memory. This supersedes its step, which is then taken again from what is stored.
    lifecycle.save(row, state)
    if row.status in ACTIVE:
        await worker.enqueue(tx, lifecycle.RUN_JOB, row.id, row.lane)


async def _erase_events(tx: Transaction, run: int, eraser: Eraser) -> set[str]:
    """Erase the events that hold the messages, and return the short forms that those had."""
    remarks = set()
    for row in await tx.scalars(select(EventRow).filter_by(run=run, kind=EventKind.MESSAGE)):
        event = Event.model_validate_json(row.body)
        text = eraser.without_messages(event.text)
        if text != event.text:
            remarks.add(event.remark)
            event.text = text
            event.remark = ERASED
            row.body = event.model_dump_json()
    return remarks


def _erase_state(state: RunState, eraser: Eraser, texts: Collection[str], remarks: Collection[str]) -> None:
    """Leave a notice in each message's place, since the run counts its messages. The run's record quotes some."""
    inbox = state.inbox
    delivery = state.work.delivery
    inbox.said = [eraser.without_messages(text) for text in inbox.said]
    inbox.remarks = [ERASED if remark in remarks else remark for remark in inbox.remarks]
    for remark in remarks:
        delivery.record = delivery.record.replace(f"- {prose(remark)}\n", f"- {ERASED}\n")
    answers = {redact_all(text).strip() for text in texts}
    for answer in inbox.answers:
        if answer.text.strip() in answers:
            quoted = prose(clip(answer.text, 600))
            delivery.record = delivery.record.replace(f":** {quoted}\n", f":** {ERASED}\n")
            answer.text = ERASED
