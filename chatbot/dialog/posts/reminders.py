"""Reminds people once of what a run has needed from them for a working day."""

from calendar import SATURDAY
from datetime import datetime, timedelta

from chatbot.dialog.posts import needs, run_names
from chatbot.dialog.posts.needs import Need
from chatbot.dialog.posts.writer import PostWriter
from chatbot.dialog.session import REMINDER_JOB, Session
from chatbot.platforms.chat import Post
from core.store.database import Transaction
from core.store.queue.job import Progress
from core.store.tables import RunRow, SessionRow
from pipelines.project import TERMINAL
from pipelines.runs.status import RunStatus


def working_day_after(start: datetime) -> datetime:
    """Return when 24 hours have passed that fall on neither a Saturday nor a Sunday."""
    if start.weekday() >= SATURDAY:
        start = start.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=7 - start.weekday())
    due = start + timedelta(days=1)
    if due.weekday() == SATURDAY:
        due += timedelta(days=2)
    return due


async def schedule(session: Session, tx: Transaction, run: int, event: int) -> None:
    if session.thread.platform != TERMINAL:
        now = datetime.now().astimezone()
        delay = (working_day_after(now) - now).total_seconds()
        await session.worker.enqueue(tx, REMINDER_JOB, f"{run} {event} {session.id}", delay=delay)


async def remind(session: Session, run: int, event: int) -> Progress:
    """Post the reminder for one of a run's events, unless what it asked for has been dealt with."""
    if not await session.db.has(RunRow, run):
        return
    row = await session.db.get(RunRow, run)
    if row.status == RunStatus.IN_REVIEW and not await session.run_service.is_listening(row):
        return
    async with session.db.transaction() as tx:
        await tx.get_one(SessionRow, session.id, with_for_update=True)
        row = await tx.get_one(RunRow, run)
        need = await needs.current(tx, row)
        if need and need is not Need.HELP and await run_names.latest_announced(session, tx, run) == event:
            text = f"A reminder: {run_names.titled(session, row)} {need}."
            if row.status == RunStatus.IN_REVIEW:
                text += f" It is in {run_names.place(row)}."
            post = Post(text, mentions=await needs.people(session, tx, row, need))
            await PostWriter(session, tx).say(post, name=f"reminder:{run}:{event}")
    yield
