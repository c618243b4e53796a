"""Shows a turn's unfinished text, and what it is reading, in its placeholder."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from agent.messages import ToolCall
from chatbot.dialog.posts.writer import post_named
from chatbot.dialog.session import Session
from core.errors import ThreadsmithError
from core.markdown import clip, code, split
from core.redaction import redact_all

_UNFINISHED_TOKEN = re.compile(r"(?<![\w-])[\w-]{16,}\Z", re.ASCII)  # half a token has no shape to know it by
PAUSE_SECONDS = 0.25


class Preview:
    """Keeps editing a turn's placeholder while the turn is under way."""

    def __init__(self, session: Session, post: str, check: Callable[[str], str]) -> None:
        self._session = session
        self._post = post
        self._check = check
        self._text = ""
        self._is_over = asyncio.Event()

    async def __aenter__(self) -> "Preview":
        self._showing = asyncio.create_task(self._keep_showing())
        return self

    async def __aexit__(self, *_: object) -> None:
        """A preview on its way is waited for, or it could land on top of the finished answer."""
        self._is_over.set()
        await self._showing
        await self._session.chat.show_working(self._session.thread, False)

    def write(self, text: str) -> None:
        self._text = text

    def reads(self, calls: Sequence[ToolCall]) -> None:
        arguments = [call.arguments for call in calls if isinstance(call.arguments, dict)]
        things = [each[key] for each in arguments for key in ("pattern", "query", "words", "path") if each.get(key)]
        if things:
            self._text = f"Reading {', '.join(dict.fromkeys(code(clip(str(thing), 60)) for thing in things[:5]))}…"

    async def _keep_showing(self) -> None:
        session = self._session
        await session.chat.show_working(session.thread, True)
        id = None
        pause = PAUSE_SECONDS
        written = shown = ""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_over.wait(), pause)
                return
            if not self._text.strip():
                continue
            if id is None:
                async with session.db.reading() as reader:
                    row = await post_named(session, reader, self._post)
                id = row.platform_id if row else None
                pause = PAUSE_SECONDS if id else min(pause * 2, 4)  # a late placeholder means a busy server
            if id and session.worker.is_trusted.is_set():  # after a freeze, another worker may have answered
                if written != self._text:
                    written = self._text
                    masked = _UNFINISHED_TOKEN.sub("…", redact_all(self._check(written)))
                    shown = split(masked, session.chat.text_limit)[0]
                with suppress(ThreadsmithError):
                    await session.chat.preview(session.thread, id, shown)
