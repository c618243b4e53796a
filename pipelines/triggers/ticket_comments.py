"""Passes what allowed people write on a ticket to its run, each comment once."""

from sqlalchemy import select

from core.store.dedupe import mark_handled
from core.store.queue.worker import Worker
from core.store.tables import RunRow
from pipelines.project import Project
from pipelines.reporting.ticket_comments import question_in
from pipelines.runs.command_parser import parse_run_command
from pipelines.runs.commands import Message
from pipelines.runs.service import Runs
from pipelines.triggers.comment_rules import allowed_authors, apply_or_refuse, new_comments, reply_with_refusals
from trackers.tracker import Comment


async def process_ticket_comments(
    worker: Worker, project: Project, row: RunRow, backlog: float, *, is_heeded: bool = True
) -> None:
    questions_above = await _since_the_start(worker, project, row)
    recent = [comment for comment in questions_above if comment.created.timestamp() > backlog]
    unhandled = await new_comments(worker, f"comment:{project.tracker.address} {row.ticket}", recent)
    if not unhandled:
        return
    runs = Runs(worker, {project.name: project})
    commands = {each: parse_run_command(each.body, questions_above[each]) for each in unhandled.values()}
    authors = await allowed_authors(project, project.tracker, commands) if is_heeded else {}
    takes_words = bool(authors) and await runs.is_listening(await worker.db.get(RunRow, row.id))
    if not takes_words:  # words for a run that has stopped are kept until it is tried again
        unhandled = dict(sorted(unhandled.items(), key=lambda pair: isinstance(commands[pair[1]], Message)))
    refusals = {}
    async with worker.db.transaction() as tx:
        for key, comment in unhandled.items():
            command = commands[comment]
            by = authors.get(comment.id)
            needs_live_run = by and isinstance(command, Message) and not takes_words
            if needs_live_run and not (await runs.view(tx, row.id)).is_live:
                continue
            if await mark_handled(tx, key) and by:
                refusals[key] = await apply_or_refuse(runs, tx, row.id, command, by)
    await reply_with_refusals(worker, project.tracker, row.ticket, refusals)


async def _since_the_start(worker: Worker, project: Project, row: RunRow) -> dict[Comment, int]:
    """Return the comments since the run began, each with the last question above it.

    Their order decides, since the tracker's clock may differ from ours.
    """
    comments = await project.tracker.comments(row.ticket)
    notices = await worker.outbox.keys_of(comments)
    fetched = await worker.db.first(select(RunRow.comments_at_start).where(RunRow.id == row.id))
    if fetched is None:
        fetched = len(comments)
    has_begun = False
    asked = 0
    found = {}
    for place, comment in enumerate(comments):
        if notices.get(comment.id, "").startswith(f"run:{row.id}:"):
            has_begun = True
            asked = question_in(notices[comment.id]) or asked
        elif has_begun or place >= fetched:
            found[comment] = asked
    return found
