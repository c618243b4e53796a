"""A job is durable work, as the package that owns it declares it."""

import asyncio
import logging
import math
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Protocol, Self, TypeVar

from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from core.errors import ThreadsmithError, Unavailable
from core.redaction import redact

T = TypeVar("T")
Progress = AsyncGenerator[None, None]
STOP_POLL_SECONDS = 1
FIRST_PAUSE_SECONDS = 0.5
MAX_OUTAGE_RETRIES = 120  # about an hour and a half
RETRIES_BEFORE_PUTTING_OFF = 5
EVENT_SECONDS = 1
"""Storing an event is tried again for this long. Not every sender repeats one, and Slack waits for three seconds."""
# SQLSTATEs: a lost connection, a deadlock, no room or no free connection, a shutdown, a transaction left open,
# a server that takes no writes.
READ_ONLY = "25006"
_POSTGRESQL_OUTAGES = ("08", "40", "53", "57", "25P03", READ_ONLY)
_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")

log = logging.getLogger(__name__)


class Queue(StrEnum):
    """The queues are separate, so that long work never starves short work."""

    TURNS = "turns"
    RUNS = "runs"
    BACKGROUND = "errands"


class JobName(str):
    """A job's stored name carries its queue, so that a process can enqueue a job that only another can do."""

    queue: Queue

    def __new__(cls, name: str, queue: Queue) -> Self:
        self = super().__new__(cls, name)
        self.queue = queue
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[str, Queue]]:
        return type(self), (str(self), self.queue)


@dataclass(frozen=True)
class Job:
    """A job works on one key at a time, such as one thread or one run.

    `work` reads what there is to do from our tables, and yields each time it has stored some progress. It is started
    afresh after a crash or an outage, and may be started when there is nothing to do.
    """

    name: JobName
    work: Callable[[str], Progress]
    give_up: Callable[[str, str], Awaitable[None]] | None = None
    """This tells people why the work on a key cannot go on, and frees the key. A job that has no way to tell
    them, such as the one that posts, is put off for as long as an outage lasts."""
    deadline: float = 900
    """This many seconds may pass from one yield to the next."""

    async def persist(self, key: str, put_off: Callable[[], Awaitable[None]]) -> Progress:
        """Do the work, afresh after each outage. If it cannot go on, give it up with a reason, or put it off."""
        failures = 0
        while True:
            try:
                async with aclosing(self.work(key)) as progress:
                    while await self._advance(progress):
                        failures = 0
                        yield
                return
            except Superseded:
                return
            except Exception as error:  # noqa: BLE001 - the people who wait for this work are told
                if not is_outage(error) or failures >= MAX_OUTAGE_RETRIES:
                    await self.abandon(key, explain(error))
                    return
                if not self.give_up and failures >= RETRIES_BEFORE_PUTTING_OFF:
                    await despite_outages(put_off)
                    return
                await _wait_out(error, failures)
                failures += 1

    async def abandon(self, key: str, why: str) -> None:
        log.error("Gave up %s %s: %s", self.name, key, why)
        try:
            if self.give_up:
                await despite_outages(partial(self.give_up, key, why))
        except Exception:
            log.exception("Could not tell anyone why %s %s was given up.", self.name, key)

    async def _advance(self, progress: Progress) -> bool:
        try:
            async with asyncio.timeout(self.deadline) as deadline:
                return await anext(progress, "finished") is None
        except TimeoutError:
            if not deadline.expired():
                raise
            late = ThreadsmithError if self.give_up else Unavailable
            raise late(f"It made no progress for {self.deadline / 60:.0f} minutes.") from None


async def despite_outages(call: Callable[[], Awaitable[T]], seconds: float = math.inf) -> T:
    """Repeat a call that is safe to repeat, until it works or an outage has lasted this long."""
    failures = 0
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await call()
        except Exception as error:
            if not is_outage(error) or time.monotonic() > deadline:
                raise
            await _wait_out(error, failures)
            failures += 1


async def _wait_out(outage: Exception, failures: int) -> None:
    log.warning("Trying again after an outage: %s", getattr(outage, "orig", outage))
    await asyncio.sleep(min(FIRST_PAUSE_SECONDS * 2 ** min(failures, 10), 60) * random.uniform(0.5, 1))


def is_outage(error: Exception) -> bool:
    """Return whether a service or the database is away, as opposed to something being wrong with the work."""
    if isinstance(error, DBAPIError):
        code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", "")
        return error.connection_invalidated or code.startswith((*_POSTGRESQL_OUTAGES, *_SQLITE_OUTAGES))
    return isinstance(error, Unavailable | ConnectionError | PoolTimeout)


def explain(error: Exception) -> str:
    """Word an error for a person. One that we did not foresee goes to the log in full."""
    if isinstance(error, ThreadsmithError):
        return redact(str(error))
    log.error("Unexpected failure", exc_info=error)
    return f"Threadsmith hit an error of its own ({type(error).__name__}). Its log has the details."


class Superseded(Exception):
    """Someone else has moved this work on, so what we did is dropped."""


class Stopped(Exception):
    """A person called the work off."""


class Pausing(Protocol):
    async def pause(self, key: str, seconds: float) -> None:
        """Sleep, unless the key is nudged first."""


async def unless_stopped(
    worker: Pausing, key: str, is_stopped: Callable[[], Awaitable[object]], work: Awaitable[T]
) -> T:
    """Await the work, cancelling it once the stored flag is set. `worker.nudge(key)` has the flag read at once."""

    async def watch() -> None:
        while True:
            await worker.pause(key, STOP_POLL_SECONDS)
            try:
                if await asyncio.shield(is_stopped()):
                    return
            except Exception as error:
                if not is_outage(error):  # the work, perhaps a paid call, may well outlast it
                    raise

    working = asyncio.ensure_future(work)
    watching = asyncio.create_task(watch())
    try:
        await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        watching.result()
        raise Stopped
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.gather(working, watching, return_exceptions=True)
