"""Shows a post in smaller messages, once the platform has refused it for its length."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from chatbot.dialog.session import Session
from chatbot.platforms.chat import Post
from core.hashing import digest
from core.markdown import split
from core.store.tables import PostRow

PIECE_CHARACTERS = 2500


async def show_in_pieces(
    session: Session, row: PostRow, post: Post, post_once: Callable[[str, Post], Awaitable[str]]
) -> str:
    """Show all of the text in order, and return the id of the last message, which has the title and the buttons.

    A piece is known by its words, so a later revision of the post repeats none that stayed the same.
    """
    *leading, last = split(post.text, PIECE_CHARACTERS) or [""]
    id = row.platform_id
    for number, text in enumerate(leading):
        key = f"{row.id}:piece:{number}:{digest(text)}"
        if id and number == 0:
            overwrite = partial(_overwrite, session, id, Post(text))
            if await session.worker.outbox.once(f"post:{key}", overwrite, _not_found, may_repeat=True) == id:
                id = None
        else:
            await post_once(key, Post(text))
    ending = replace(post, text=last)
    if id is None:
        return await post_once(f"{row.id}:{row.revision}:last", ending)
    await session.chat.update(session.thread, id, ending)
    return id


async def _overwrite(session: Session, id: str, post: Post, mark: str) -> str:
    await session.chat.update(session.thread, id, post)
    return id


async def _not_found(mark: str, since: datetime) -> None:
    """Find nothing, since an update can safely be sent again."""
