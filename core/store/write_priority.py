"""Decides who writes next. An event waits for its acknowledgement, so events go before jobs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar

current_work: ContextVar[tuple[str, str] | None] = ContextVar("current_work", default=None)
"""The job and the key that this task works on."""
EVENTS_AT_A_TIME = 8
_PAUSE_SECONDS = 0.005
_MAX_PAUSES = 40


class WritePriority:
    def __init__(self, jobs_at_a_time: int) -> None:
        self._for_jobs = asyncio.Semaphore(jobs_at_a_time)
        self._for_events = asyncio.Semaphore(EVENTS_AT_A_TIME)
        self._events = 0

    def wait(self) -> AbstractAsyncContextManager[None]:
        if current_work.get():
            return self._as_a_job()
        return self._as_an_event()

    @asynccontextmanager
    async def _as_an_event(self) -> AsyncIterator[None]:
        self._events += 1
        try:
            async with self._for_events:
                yield
        finally:
            self._events -= 1

    @asynccontextmanager
    async def _as_a_job(self) -> AsyncIterator[None]:
        """While there are events, jobs slow down and leave them the processor. No flood stops them altogether."""
        async with self._for_jobs:
            await asyncio.sleep(0)  # on SQLite, nothing else in a transaction lets an event in
            for _ in range(_MAX_PAUSES):
                if not self._events:
                    break
                await asyncio.sleep(_PAUSE_SECONDS)
            yield
