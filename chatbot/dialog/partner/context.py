"""What people have said and attached since the design partner's last turn, as the model is to read it."""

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
class Heard:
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
    with suppress(Refused):
        earlier = await session.chat.history(session.thread, keys[0]) if keys[0] != session.thread.id else []
    session.state.has_history = True
    if earlier:
        async with session.transaction() as tx:
            known = set(await tx.scalars(select(MessageRow.key).filter_by(session=session.id)))
            tx.add_all(stored(session.id, each, UNREAD, received=0) for each in earlier if each.id not in known)


async def unread(session: Session, project: Project, conversation: Conversation, reading: CodeTools) -> Heard:
    """If they do not all fit, the newest messages stay."""
    settings = project.settings.agent
    rows = sorted(await session.waiting_for(UNREAD), key=lambda row: (row.received, row.id))
    heard: list[IncomingMessage] = []
    room = longest = settings.share_of_window(0.2, 30_000) * 4
    for row in reversed(rows):
        if room > 0:
            heard.insert(0, await IncomingMessage.of(session, row, [project]))
            room -= len(heard[0].message.text) + 40
    parts: list[Part | str] = [_as_told(said, longest) for said in heard]
    if left_out := len(rows) - len(heard):
        parts.insert(0, f"[The {left_out} oldest messages of the thread are left out.]")
    attached = []
    if files := [file for said in reversed(heard) if said.may_use(project) for file in said.message.files]:
        images = sum(isinstance(part, Image) for entry in conversation.entries for part in entry.parts)
        isolation = isolation_for(project.settings.sandbox)
        attached = await read_attachments(
            files, session.chat.download, isolation, vision=settings.supports_vision, images_so_far=images
        )
    parts += attached
    asked = "\n".join(said.message.text for said in heard[-3:])
    if _is_worth_a_search(asked, is_follow_up=bool(conversation.entries)) and (
        ranked := await reading.ranked(asked, 5)
    ):
        parts.append(wrap_untrusted(ranked, "ranked_files"))
    notes = [part.text for part in attached if isinstance(part, Text) and "\n" not in part.text]
    return Heard(rows, parts, [note for note in notes if " was not read: " in note])


def _is_worth_a_search(text: str, *, is_follow_up: bool) -> bool:
    """Words like "file it" match the wrong files, and those would stay in the conversation for good."""
    if is_follow_up:
        return bool(_IDENTIFIER.search(text)) or len(re.findall(r"\w{4,}", text)) >= 8
    return len(text.split()) > 2


def _as_told(said: IncomingMessage, longest: int) -> str:
    guest = "" if said.speaker.is_member else "yes"
    return wrap_untrusted(clip(said.message.text, longest), "message", author=said.speaker.name, guest=guest)
