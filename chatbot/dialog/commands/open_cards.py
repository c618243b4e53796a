"""Finds a thread's open cards, checks that a person saw one before they decided it, and shows them again."""

import asyncio
import secrets
from dataclasses import replace

from sqlalchemy import select

from chatbot.dialog.commands.parser import Command
from chatbot.dialog.memory import decisions
from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.posts import cards
from chatbot.dialog.posts.writer import PostWriter, post_named
from chatbot.dialog.proposals import lifecycle
from chatbot.dialog.proposals.model import Status
from chatbot.dialog.session import POST, Session
from core.errors import Refused
from core.store.database import Transaction
from core.store.tables import PostRow
from pipelines.runs.command_parser import parse_run_command
from pipelines.runs.commands import NO_QUESTION, Decision
from pipelines.runs.outcomes import Wait
from pipelines.runs.view import RunView

_CONFIRMATION_PAUSES = (0.05, 0.1, 0.25, 0.6, 1, 1)


def is_decision(text: str) -> bool:
    """Return whether these words decide a card. "approve" with more after it is a correction."""
    return isinstance(parse_run_command(text, NO_QUESTION), Decision)


async def wait_for_confirmation(session: Session) -> None:
    """Wait briefly for posts on their way, since people can see a card before we learn that it arrived."""
    on_its_way = select(PostRow.id).filter_by(session=session.id, delivered=0).limit(1)
    for pause in _CONFIRMATION_PAUSES:
        if await session.db.first(on_its_way) is None:
            return
        await asyncio.sleep(pause)


async def require_seen(session: Session, reader: Transaction, name: str, said: IncomingMessage, verb: str) -> None:
    """Refuse a typed decision unless the platform had confirmed the card before the message was written."""
    card = await post_named(session, reader, name)
    if card is None and verb == "waive":  # a slice that waits for its turn has only its line on the epic's board
        return
    if card is None or card.shown is None:
        raise Refused(
            f"The open card had not reached this thread, so I did not {verb} it. "
            "Read it, then say so again. If you cannot see it, say `status`."
        )
    if card.shown >= (said.message.written or said.row.received):
        raise Refused(f"The open card came after your message, so I did not {verb} it. Read it, then say so again.")


async def bring_back(session: Session, tx: Transaction) -> None:
    """Post each open card again at the end of the thread, unless it is on its way already."""
    names = list(await open_to(session, tx, "approve"))
    for run in await session.runs(tx):
        question = RunView(run).state.position.question
        if question:
            names.append(cards.question_name(run.id, question.number))
    for name in dict.fromkeys(names):
        card = await post_named(session, tx, name, to_change=True)
        if card is None or card.delivered < card.revision:
            continue
        for part in await cards.missing_text(session, tx, name):
            await _post_again(session, tx, part)
        await _post_again(session, tx, card)


async def _post_again(session: Session, tx: Transaction, row: PostRow) -> None:
    name = row.name
    post = POST.validate_json(row.body)
    if row.platform_id:  # they have been notified
        post = replace(post, mentions=())
    first_shown = row.shown
    if row.platform_id is None:
        await tx.delete(row)
    else:
        await PostWriter(session, tx).disable_buttons(name, "This card is shown again below.")
        row.name = secrets.token_hex(8)
    await tx.flush()
    await PostWriter(session, tx).put(name, post)
    copy = await post_named(session, tx, name)
    if copy:
        copy.shown = first_shown


async def open_to(session: Session, reader: Transaction, verb: str) -> dict[str, Command]:
    """Return by name the cards that this word could decide, each with what its button says."""
    kind = Wait.PREREQUISITES if verb == "waive" else Wait.APPROVAL
    found = {}
    proposal = await lifecycle.latest(session, reader, Status.PENDING)
    if proposal and kind is Wait.APPROVAL:
        found[cards.proposal_name(proposal.id)] = Command(verb, proposal=proposal.id)
    decision = await decisions.proposed(session, reader)
    if decision and kind is Wait.APPROVAL:
        found[decisions.card_name(decision.id)] = Command(verb, decision=decision.id)
    for row in await session.runs(reader):
        question = RunView(row).state.position.question
        if question and question.kind is kind:
            found[cards.question_name(row.id, question.number)] = Command(verb, run=row.id, question=question.number)
    return found
