"""The one way to speak in a thread: a post is stored with the work that it tells of, and delivered afterwards."""

import secrets
from dataclasses import replace

from sqlalchemy import select, update

from chatbot.dialog.session import POST, POST_JOB, Session
from chatbot.platforms.chat import Button, Message, Post
from core.markdown import split
from core.redaction import redact_all
from core.store.database import Transaction
from core.store.tables import PostRow, SessionRow

_ABOVE = "\n\n*The whole text is in the messages above.*"


class PostWriter:
    """Writes a thread's posts in one transaction. People see them once it commits."""

    def __init__(self, session: Session, tx: Transaction) -> None:
        self._session = session
        self._tx = tx

    async def say(self, post: Post | str, *buttons: Button, name: str | None = None) -> None:
        """Say something. A name used before replaces that post, and a long text becomes several posts."""
        if isinstance(post, str):
            post = Post(post, buttons=buttons)
        post = post.with_details_fitted()
        name = name or secrets.token_hex(8)
        pieces = split(redact_all(post.text), self._session.chat.text_limit) or [""]
        posts = [Post(text) for text in pieces[:-1]]
        posts.append(replace(post, text=pieces[-1]))
        await self.put(name, posts[0])
        for number, continuation in enumerate(posts[1:], start=1):
            await self.put(f"{name}+{number}", continuation)

    async def show_card(self, name: str, card: Post) -> None:
        """Show a card as a new message, since a platform tells exactly when that appeared, but not when one was edited.

        Text that does not fit stands whole just above it, and the card holds its start.
        """
        card = card.with_details_fitted()
        limit = self._session.chat.text_limit
        if len(card.text) > limit:
            await self.say(card.text, name=f"{name} text")
            start = split(card.text, min(1200, limit - len(_ABOVE)))[0]
            card = replace(card, text=start + _ABOVE)
        await self.say(card, name=name)

    async def put(self, name: str, post: Post) -> None:
        """Show or replace one post, which must fit."""
        session = self._session
        row = await post_named(session, self._tx, name, to_change=True)
        body = POST.dump_json(post).decode()
        if row is None:
            self._tx.add(PostRow(session=session.id, name=name, body=body, revision=1))
            await self._tx.execute(update(SessionRow).where(SessionRow.id == session.id).values(bot_spoke_last=True))
        elif row.body == body:
            return
        else:
            row.body = body
            row.revision += 1
            row.shown = None
        queued = self._tx.info.setdefault("posting", set())
        if session.id not in queued:
            queued.add(session.id)
            await session.worker.enqueue(self._tx, POST_JOB, session.id)

    async def disable_buttons(self, name: str, note: str | None = None, *, is_transient: bool = False) -> None:
        """Take a post's buttons away. A note replaces its small print."""
        row = await post_named(self._session, self._tx, name)
        if row:
            post = POST.validate_json(row.body)
            await self.put(name, replace(post, buttons=(), note=note or post.note, is_transient=is_transient))

    async def disable_pressed_card(self, message: Message) -> None:
        """Take the buttons off the post that was pressed, if this message is a press."""
        if not message.pressed_on:
            return
        pressed = select(PostRow.name).filter_by(session=self._session.id, platform_id=message.pressed_on)
        name = await self._tx.scalar(pressed)
        if name:
            await self.disable_buttons(name)


async def post_named(session: Session, reader: Transaction, name: str, *, to_change: bool = False) -> PostRow | None:
    query = select(PostRow).filter_by(session=session.id, name=name)
    if to_change:
        query = query.with_for_update()
    return await reader.scalar(query)
