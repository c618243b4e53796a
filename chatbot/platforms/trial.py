"""This module defines what `doctor --write` needs from a chat platform, besides `Chat`."""

from typing import Protocol, runtime_checkable

from chatbot.platforms.chat import Chat, Thread


@runtime_checkable
class TrialChat(Chat, Protocol):
    channel_prefixes: tuple[str, ...]
    """How the ids of its channels begin."""
    needs_route: bool
    """Whether it can write in a channel only by the route of a message that came from there."""

    async def stored(self, thread: Thread) -> str:
        """Return the thread's first post, in whatever form the platform holds it."""

    async def delete(self, thread: Thread, id: str) -> None: ...
