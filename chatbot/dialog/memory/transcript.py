"""Reads a stored thread as it stands now. Memory has no copy of its words, so an edit or a deletion counts at once."""

from dataclasses import dataclass

from sqlalchemy import select

from agent.erasure import ERASED
from chatbot.dialog.session import DELETED, POST, message_in
from core.redaction import redact
from core.store.database import Transaction
from core.store.tables import MessageRow, PostRow

_MOST_ROWS = 500


@dataclass(frozen=True)
class Passage:
    at: float
    author: str
    text: str


async def passages(reader: Transaction, session: int) -> list[Passage]:
    """Return a thread's latest messages and answers, oldest first.

    What a person forwards is left out, since deleting the original does not reach it. So are the design partner's
    answers once a message has been deleted, since they may repeat it.
    """
    messages = select(MessageRow).filter_by(session=session)
    found = []
    for row in await reader.scalars(messages.order_by(MessageRow.id.desc()).limit(_MOST_ROWS)):
        message = message_in(row)
        text = message.whole if message.is_app else message.text
        if row.waits_for != DELETED and text != ERASED and not message.pressed_on:
            found.append(Passage(row.received, message.author_name or message.author, redact(text)))
    deleted = messages.where((MessageRow.waits_for == DELETED) | MessageRow.body.contains(ERASED))
    if await reader.scalar(deleted.limit(1)) is None:
        answers = select(PostRow).where(PostRow.session == session, PostRow.name.startswith("turn:"))
        for answer in await reader.scalars(answers.order_by(PostRow.id.desc()).limit(_MOST_ROWS)):
            post = POST.validate_json(answer.body)
            if not post.is_transient:
                found.append(Passage(answer.created, "Threadsmith", post.text))
    found.reverse()  # earlier history has no times, only its order
    return sorted(found, key=lambda passage: passage.at)
