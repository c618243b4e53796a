"""Decides which comments are new and may steer a run, wherever they were written."""

import re
from collections.abc import Mapping, Sequence

from core.errors import Refused
from core.store.database import Transaction
from core.store.dedupe import only_unhandled
from core.store.queue.worker import Worker
from core.store.tables import RunRow
from pipelines.project import Person, Project
from pipelines.reporting import status_text
from pipelines.runs.command_parser import is_pleasantry
from pipelines.runs.commands import Message, RunCommand
from pipelines.runs.outcomes import Wait
from pipelines.runs.service import Runs
from pipelines.runs.status import RunStatus
from trackers.code_host import CodeHost
from trackers.tracker import Comment, Tracker
from trackers.writing import comment_once

_BOT_LOGIN = re.compile(r"\[bot\]$|[-_.]bot(?![a-z])|^service_account_", re.IGNORECASE)


async def new_comments(worker: Worker, place: str, comments: Sequence[Comment]) -> dict[str, Comment]:
    """Return the new comments, by key. A marked one is ours or another installation's, and never steers."""
    keyed = {f"{place} {each.id}": each for each in comments if each.body.strip() and not each.mark}
    return await only_unhandled(worker.db, keyed)


async def allowed_authors(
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


async def apply_or_refuse(runs: Runs, tx: Transaction, run: int, command: RunCommand, by: Person) -> str | None:
    """Pass the command to the run. Return why it did nothing, if its writer should know."""
    status = (await tx.get_one(RunRow, run)).status
    if isinstance(command, Message) and is_pleasantry(command.text) and status != RunStatus.AWAITING_ANSWER:
        return status_text.HOW_TO_ANSWER[Wait.APPROVAL] if status == RunStatus.AWAITING_APPROVAL else None
    try:
        await runs.apply(tx, run, command, by)
    except Refused as refusal:
        return str(refusal)
    return None


async def reply_with_refusals(
    worker: Worker, service: Tracker | CodeHost, id: str, refusals: dict[str, str | None]
) -> None:
    """Post each distinct refusal once, however many comments met with it."""
    keys = {text: key for key, text in refusals.items() if text}
    for text, key in keys.items():
        await comment_once(worker.outbox, key, service, id, text)
