"""Passes what allowed people write on a ticket or a pull request to its run, each comment once."""

import re
from collections.abc import Mapping, Sequence

from sqlalchemy import select

from core.errors import Refused
from core.store.database import Transaction
from core.store.dedupe import mark_handled, only_unhandled
from core.store.queue.worker import Worker
from core.store.tables import RunRow
from pipelines.project import Person, Project, Repo
from pipelines.reporting import status_text
from pipelines.reporting.ticket_comments import question_in
from pipelines.runs.commands import (
    NO_QUESTION,
    Approve,
    Decision,
    Message,
    RunCommand,
    is_pleasantry,
    parse_run_command,
)
from pipelines.runs.outcomes import Wait
from pipelines.runs.queries import state_of
from pipelines.runs.service import Runs
from pipelines.runs.status import RunStatus
from pipelines.triggers import review_threads
from trackers.code_host import CodeHost, PullRequest
from trackers.tracker import Comment, Tracker
from trackers.writing import comment_once

_BOT_LOGIN = re.compile(r"\[bot\]$|[-_.]bot(?![a-z])|^service_account_", re.IGNORECASE)


async def process_ticket_comments(
    worker: Worker, project: Project, row: RunRow, backlog: float, *, is_heeded: bool = True
) -> None:
    questions_above = await _since_the_start(worker, project, row)
    recent = [comment for comment in questions_above if comment.created.timestamp() > backlog]
    unhandled = await _new_comments(worker, f"comment:{project.tracker.address} {row.ticket}", recent)
    if not unhandled:
        return
    runs = Runs(worker, {project.name: project})
    commands = {each: parse_run_command(each.body, questions_above[each]) for each in unhandled.values()}
    authors = await _allowed_authors(project, project.tracker, commands) if is_heeded else {}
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
                refusals[key] = await _apply(runs, tx, row.id, command, by)
    await _reply(worker, project.tracker, row.ticket, refusals)


async def process_review_comments(
    worker: Worker, project: Project, row: RunRow, repo: Repo, pull: PullRequest, *, is_heeded: bool
) -> None:
    """All that is new reaches the run at once, so that a review's many comments make one follow-up."""
    comments = await repo.host.comments(pull.id)
    unhandled = await _new_comments(worker, f"review:{repo.url} {pull.id}", comments)
    runs = Runs(worker, {project.name: project})
    parsed = {each: parse_run_command(each.body, NO_QUESTION) for each in unhandled.values() if not each.is_approval}
    # Here an approval is of the code, never of a plan.
    commands = {each: command for each, command in parsed.items() if not isinstance(command, Approve)}
    authors = await _allowed_authors(project, repo.host, commands) if is_heeded else {}
    base = state_of(row).work.branch.base
    for comment, command in commands.items():
        if comment.place or isinstance(command, Decision):
            command = Message(f"On {comment.place or 'the pull request'}:\n{comment.body}")
        if comment.thread and comment.id in authors and isinstance(command, Message):
            surroundings = await review_threads.surroundings(repo, base, pull.head, comment, comments)
            command = Message(command.text, comment.thread, surroundings)
        commands[comment] = command
    refusals = {}
    async with worker.db.transaction() as tx:
        for key, comment in unhandled.items():
            if await mark_handled(tx, key) and comment.id in authors and not is_pleasantry(comment.body):
                refusals[key] = await _apply(runs, tx, row.id, commands[comment], authors[comment.id])
    await _reply(worker, repo.host, pull.id, refusals)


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


async def _new_comments(worker: Worker, place: str, comments: Sequence[Comment]) -> dict[str, Comment]:
    """Return the new comments, by key. A marked one is ours or another installation's, and never steers."""
    keyed = {f"{place} {each.id}": each for each in comments if each.body.strip() and not each.mark}
    return await only_unhandled(worker.db, keyed)


async def _allowed_authors(
    project: Project, service: Tracker | CodeHost, commands: Mapping[Comment, RunCommand]
) -> dict[str, Person]:
    """Return who wrote each comment that may steer, by the comment's id. A program may only give commands."""
    meant = [each for each, command in commands.items() if not (isinstance(command, Message) and _is_automatic(each))]
    people = {author: await project.allowed(service, author) for author in {each.author for each in meant}}
    allowed = {author: person for author, person in people.items() if person}
    return {each.id: allowed[each.author] for each in meant if each.author in allowed}


def _is_automatic(comment: Comment) -> bool:
    """Reports that post with a person's token hide a marker at one end, to find themselves again."""
    text = comment.body.strip()
    return bool(_BOT_LOGIN.search(comment.author.id)) or text.startswith("<!--") or text.endswith("-->")


async def _apply(runs: Runs, tx: Transaction, run: int, command: RunCommand, by: Person) -> str | None:
    """Pass the command to the run. Return why it did nothing, if its writer should know."""
    status = (await tx.get_one(RunRow, run)).status
    if isinstance(command, Message) and is_pleasantry(command.text) and status != RunStatus.AWAITING_ANSWER:
        return status_text.HOW_TO_ANSWER[Wait.APPROVAL] if status == RunStatus.AWAITING_APPROVAL else None
    try:
        await runs.apply(tx, run, command, by)
    except Refused as refusal:
        return str(refusal)
    return None


async def _reply(worker: Worker, service: Tracker | CodeHost, id: str, refusals: dict[str, str | None]) -> None:
    """Post each distinct refusal once, however many comments met with it."""
    keys = {text: key for key, text in refusals.items() if text}
    for text, key in keys.items():
        await comment_once(worker.outbox, key, service, id, text)
