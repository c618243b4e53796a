"""A message that is deleted on the platform leaves our transcript and the design partner's conversations."""

from dataclasses import replace

from sqlalchemy import select

from agent import erasure
from chatbot.dialog.partner.turn import cut_short
from chatbot.dialog.session import MESSAGE, UNREAD, Session, message_in
from core.store.database import Transaction
from core.store.tables import ConversationRow, MessageRow

_UNANSWERED = "The message was deleted, so I have not answered it. Say `retry` if the thread still needs an answer."


async def erase(session: Session, deleted: list[MessageRow]) -> None:
    """Erase the messages. This is part of the thread's one line of work, so no round is under way."""
    async with session.transaction() as tx:
        ids = {row.id for row in deleted}
        rows = list(await tx.scalars(select(MessageRow).filter_by(session=session.id)))
        messages = [message_in(row) for row in deleted]
        others = [row for row in rows if row.id not in ids]
        # Words that stand in another message too, such as "yes", are still part of the thread.
        texts = {message.text for message in messages} - {message_in(row).text for row in others}
        files = {file.name for message in messages for file in message.files}
        theirs = select(ConversationRow.id).where(ConversationRow.id.startswith(f"session:{session.id}:"))
        for conversation in list(await tx.scalars(theirs)):
            await erasure.erase(tx, conversation, texts, files)
        for row in rows:
            if row.id in ids:
                row.body = MESSAGE.dump_json(replace(message_in(row), text=erasure.ERASED, files=())).decode()
                row.waits_for = None
        await _drop_turn(session, tx, ids, others)


async def _drop_turn(session: Session, tx: Transaction, deleted: set[int], others: list[MessageRow]) -> None:
    """End the turn that a deleted message began, unless it has yet to read another that was meant for the bot."""
    turn = session.state.turn
    if turn is None or turn.upto not in deleted:
        return
    if turn.has_begun or not any(row.is_for_bot and row.waits_for == UNREAD for row in others):
        await cut_short(session, tx, _UNANSWERED)
