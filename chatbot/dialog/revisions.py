"""A stored message changes when it is edited, when a fuller copy arrives, and when its references are looked up."""

from dataclasses import replace

from sqlalchemy import select

from chatbot.dialog.session import DELETED, UNREAD, Session, body_of, message_in, set_waiting_for, stored
from chatbot.platforms.chat import Message
from chatbot.platforms.contents import Contents
from core.store.tables import MessageRow


def revised(old: Message, new: Message) -> Message:
    """Return a message as it stands after another delivery of it. Deliveries come in any order."""
    if new.edited < old.edited:
        return old
    if new.edited > old.edited:
        return _succeeding(old, new)
    fuller = Contents(list(new.shared), list(new.files), list(new.unread)).added_to(old)
    if fuller == old:
        return old
    return _succeeding(old, replace(fuller, is_complete=False))


def _succeeding(old: Message, new: Message) -> Message:
    """Keep each version that a model may have seen, so that deleting the message can still erase it."""
    earlier = old.earlier
    if old.is_complete or not old.is_app:
        earlier += (replace(old, earlier=()),)
    return replace(new, earlier=earlier)


async def complete(session: Session, row: MessageRow) -> None:
    """Look up what a message refers to, once, and store it. Erasure finds only the words that are stored.

    A linked message joins the thread under its own key, so that its deletion reaches this copy too.
    """
    message = message_in(row)
    if message.is_complete or message.pressed_on:
        return
    completed, linked = await session.chat.complete(replace(message, thread=session.thread))
    if completed.whole != message.whole:
        completed = replace(completed, earlier=(*message.earlier, replace(message, earlier=())))
    async with session.db.transaction() as tx:
        current = await tx.get_one(MessageRow, row.id, with_for_update=True)
        is_outdated = current.body != row.body
        if not is_outdated:
            current.body = body_of(replace(completed, is_complete=True))
            for one in linked:
                known = await tx.scalar(select(MessageRow).filter_by(session=session.id, key=one.id))
                if known is None:
                    tx.add(stored(session.id, one, UNREAD, received=row.received))
                elif known.waits_for is None:
                    await set_waiting_for(tx, [known], UNREAD)
        row.body = current.body
    if is_outdated and current.waits_for != DELETED:
        await complete(session, row)


async def has_news(session: Session, read: list[MessageRow]) -> bool:
    """Return whether a question among these has gained other words or files since it was read."""
    for row in read:
        if row.is_for_bot:
            current = await session.db.first(select(MessageRow).filter_by(id=row.id))
            if current and _essence(current) != _essence(row):
                return True
    return False


def _essence(row: MessageRow) -> object:
    message = message_in(row)
    return message.text, message.files
