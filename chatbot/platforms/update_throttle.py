"""This module shows unfinished text with what a rate limit can spare, and never over the finished text."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from core.errors import ThreadsmithError

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAILURE_SECONDS = 10
_LONGEST_WAIT_SECONDS = 2


async def best_effort(what: str, sending: Awaitable[object]) -> None:
    """Send something that nobody should wait or fail for."""
    try:
        await asyncio.wait_for(sending, _LONGEST_WAIT_SECONDS)
    except (ThreadsmithError, TimeoutError) as error:
        log.info("%s was not shown: %r", what, error)


class Previews:
    """This is one workspace's allowance. Real updates spend it too, and are never held back by it."""

    def __init__(
        self, *, seconds_apart: float, per_minute: int, burst: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._seconds_apart = seconds_apart
        self._cost = 60 / per_minute
        self._credit = self._cost * (burst - 1)
        self._clock = clock
        self._paid_until = 0.0
        self._resting_until: dict[str, float] = {}
        self._on_the_way: dict[str, asyncio.Task[None]] = {}

    async def offer(self, key: str, send: Callable[[], Awaitable[object]]) -> None:
        """Send if `key`, the message or thread, is due and the workspace can afford it."""
        now = self._clock()
        if self._resting_until.get(key, 0) > now or key in self._on_the_way or self._paid_until - self._credit > now:
            return
        self._spend(key)
        self._on_the_way[key] = asyncio.create_task(self._send(key, send))
        # The request outlives a caller that is stopped, so that `give_way` can still wait for it.
        await asyncio.wait([self._on_the_way[key]], timeout=_LONGEST_WAIT_SECONDS)

    async def give_way(self, key: str) -> None:
        """Make way for a real update, which must call this first."""
        self._spend(key)
        sending = self._on_the_way.get(key)
        if sending:
            await asyncio.wait([sending])

    def _spend(self, key: str) -> None:
        now = self._clock()
        self._paid_until = max(self._paid_until, now) + self._cost
        self._resting_until = {other: until for other, until in self._resting_until.items() if until > now}
        self._resting_until[key] = now + self._seconds_apart

    async def _send(self, key: str, send: Callable[[], Awaitable[object]]) -> None:
        try:
            await send()
        except ThreadsmithError as error:
            log.info("A preview was dropped: %s", error)
            pause = getattr(error, "retry_after", None) or _PAUSE_AFTER_FAILURE_SECONDS
            self._paid_until = max(self._paid_until, self._clock() + self._credit + pause)
        finally:
            del self._on_the_way[key]
