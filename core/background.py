"""Runs work that only saves time later, so that nothing waits for it or depends on it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import Context

from core.errors import ThreadsmithError

log = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, name: str, work: Callable[[], Awaitable[object]]) -> None:
        """Begin the work, unless some of this name is under way."""
        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(self._do(name, work), context=Context())

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _do(self, name: str, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except ThreadsmithError as error:  # whoever needs the result meets the same error, and reports it
            log.info("Could not finish %s ahead of time. %s", name, error)
        except Exception:
            log.exception("Could not finish %s ahead of time.", name)
        finally:
            del self._tasks[name]
