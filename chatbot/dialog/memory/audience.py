"""Decides whose words may be shown in a thread. Every read of memory passes through here."""

import logging
from dataclasses import replace

from chatbot.dialog.session import Session, message_in
from chatbot.platforms.chat import Message, Speaker, Thread
from core.errors import ThreadsmithError
from core.store.tables import MessageRow

log = logging.getLogger(__name__)


class Audience:
    """The readers of a thread. They get the words of their own conversation, and those of public channels.

    A channel can be made private at any time, so the platform is asked anew for each turn, and no answer means no.
    """

    def __init__(self, session: Session, message: Message, speaker: Speaker) -> None:
        self._session = session
        self._message = message
        self._is_inside = speaker.is_member and not speaker.in_shared_channel
        self._answers: dict[str, bool] = {}

    @classmethod
    async def of(cls, session: Session, asking: int) -> "Audience":
        """Return the audience of the answer to this stored message."""
        message = replace(message_in(await session.db.get(MessageRow, asking)), thread=session.thread)
        return cls(session, message, await session.chat.identify(message))

    def is_shut_out_of(self, channel: str) -> bool:
        """Return whether this channel of the same workspace has been refused already."""
        return self._answers.get(channel) is False

    async def may_read(self, source: Thread) -> bool:
        here = self._session.thread
        if (source.platform, source.workspace) != (here.platform, here.workspace):
            return False
        if source.channel == here.channel:
            return True
        if source.channel not in self._answers:
            self._answers[source.channel] = self._is_inside and await self._is_public(source)
        return self._answers[source.channel]

    async def _is_public(self, source: Thread) -> bool:
        try:
            return await self._session.chat.is_public_to(source, self._message)
        except ThreadsmithError as error:
            log.info("Nothing is recalled from %s, since its audience is unknown. %s", source.channel, error)
            return False
