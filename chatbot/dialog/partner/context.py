"""Gathers what people have said and attached since the design partner's last turn, for the model to read."""

import re
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select

from agent.attachments import read_attachments
from agent.code_tools import CodeTools
from agent.conversation import Conversation
from agent.messages import Image, Part, Text
from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.session import UNREAD, Session, stored
from core.errors import Refused
from core.markdown import clip
from core.store.tables import MessageRow
from core.templates import wrap_untrusted
from pipelines.project import Project
from sandbox.isolation import isolation_for

_IDENTIFIER = re.compile(r"`|\w_\w|[a-z][A-Z]|\w\w[./]\w\w|\w\(")


@dataclass(frozen=True)
class Unread:
    """Holds the messages that a turn reads, as rows and as the model gets them."""

    rows: list[MessageRow]
    parts: list[Part | str]
    unreadable: list[str]
    """For each file that was not read, why."""


async def take_in_history(session: Session) -> None:
    """The first time, store what was said in the thread before the bot was asked."""
    if session.state.has_history:
        return
    keys = await session.db.all(select(MessageRow.key).filter_by(session=session.id).order_by(MessageRow.id))
    earlier = []
    if keys[0] != session.thread.id:
        with suppress(Refused):
            earlier = await session.chat.history(session.thread, keys[0])
    session.state.has_history = True
    if earlier:
        async with session.transaction() as tx:
            known = set(await tx.scalars(select(MessageRow.key).filter_by(session=session.id)))
            tx.add_all(stored(session.id, each, UNREAD, received=0) for each in earlier if each.id not in known)


async def unread(session: Session, project: Project, conversation: Conversation, code_tools: CodeTools) -> Unread:
    """Return the unread messages and their files. If they do not all fit, the newest messages stay."""
    settings = project.settings.agent
    rows = sorted(await session.waiting_for(UNREAD), key=lambda row: (row.received, row.id))
    messages: list[IncomingMessage] = []
    longest = settings.share_of_window(0.2, 30_000) * 4
    room = longest
    for row in reversed(rows):
        if room > 0:
            messages.insert(0, await IncomingMessage.of(session, row, [project]))
            room -= len(messages[0].message.text) + 40
    parts: list[Part | str] = [_for_model(said, longest) for said in messages]
    left_out = len(rows) - len(messages)
    if left_out:
        parts.insert(0, f"[The {left_out} oldest messages of the thread are left out.]")
    attached = []
    files = [file for said in reversed(messages) if said.may_use(project) for file in said.message.files]
    if files:
        images = sum(isinstance(part, Image) for entry in conversation.entries for part in entry.parts)
        isolation = isolation_for(project.settings.sandbox)
        attached = await read_attachments(
            files, session.chat.download, isolation, vision=settings.supports_vision, images_so_far=images
        )
    parts += attached
    asked = "\n".join(said.message.text for said in messages[-3:])
    if await _is_worth_a_search(asked, code_tools, is_follow_up=bool(conversation.entries)):
        ranked = await code_tools.ranked(asked, 5)
        if ranked:
            parts.append(wrap_untrusted(ranked, "ranked_files"))
    notes = [part.text for part in attached if isinstance(part, Text) and "\n" not in part.text]
    return Unread(rows, parts, [note for note in notes if " was not read: " in note])


async def _is_worth_a_search(text: str, code_tools: CodeTools, *, is_follow_up: bool) -> bool:
    """Return whether to search, since the wrong matches of words like "file it" would stay in the conversation."""
    text = re.sub(r"https?://\S+", "", text)
    if _IDENTIFIER.search(text):
        return True
    if is_follow_up and len(re.findall(r"\w{4,}", text)) < 8:
        return False
    return await code_tools.is_about_code(text)


def _for_model(said: IncomingMessage, longest: int) -> str:
    guest = "" if said.speaker.is_member else "yes"
    return wrap_untrusted(clip(said.message.text, longest), "message", author=said.speaker.name, guest=guest)
