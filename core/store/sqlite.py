"""Runs SQLite on the event loop itself.

A statement takes microseconds, and far longer to hand to a thread and back. On a busy loop every such hand-over waits
its turn, with the write lock held. Here nothing waits in a statement: readers never do in WAL mode, and a writer that
finds the file locked sleeps on the loop.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import URL, CursorResult, Engine, Executable, create_engine, event, text
from sqlalchemy.exc import OperationalError
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

LOCKED_SECONDS = 30
_BEGIN = text("BEGIN IMMEDIATE")


class SQLite:
    def __init__(self, url: URL) -> None:
        self._readers = _engine(url, timeout=LOCKED_SECONDS)
        self._writer = _engine(url, timeout=0)
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def reading(self, *, is_slow: bool = False) -> AsyncIterator[AsyncSession]:
        session_class = _InAThread if is_slow else _Inline
        reader = session_class(engine=self._readers)
        with reader.sync_session:
            yield reader

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[AsyncSession]:
        tx = _Inline(engine=self._writer)
        async with self._turn:
            with tx.sync_session as session, session.begin():
                await _take_the_lock(session)
                yield tx

    async def use_wal(self) -> None:
        """Switch to write-ahead logging, which neither a new file has nor one restored from a dump."""
        async with self.reading() as reader:
            if await reader.scalar(text("PRAGMA journal_mode")) != "wal":
                from filelock import AsyncFileLock

                # The switch does not wait for other connections, so first starts take turns.
                async with AsyncFileLock(f"{self._writer.url.database}.lock"):
                    await reader.execute(text("PRAGMA journal_mode=WAL"))

    async def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()


class _Bound(Session):
    """An AsyncSession takes no synchronous engine as its `bind`, but works with one that its session chooses."""

    def __init__(self, engine: Engine, **options: Any) -> None:
        super().__init__(**options, expire_on_commit=False)
        self._engine = engine

    def get_bind(self, *_: Any, **__: Any) -> Engine:
        return self._engine


class _Inline(AsyncSession):
    sync_session_class = _Bound

    async def execute(self, statement: Executable, params: Any = None, **_: Any) -> Any:
        return self._fetch(statement, params)

    def _fetch(self, statement: Executable, params: Any) -> Any:
        """All rows are fetched at once, as an asynchronous driver does, so that no open cursor holds a snapshot."""
        result = self.sync_session.execute(statement, params, execution_options={"prebuffer_rows": True})
        if isinstance(result, CursorResult) and result.returns_rows:
            return result.freeze()()
        return result


class _InAThread(_Inline):
    async def execute(self, statement: Executable, params: Any = None, **_: Any) -> Any:
        return await asyncio.to_thread(self._fetch, statement, params)

    async def scalar(self, statement: Executable, params: Any = None, **_: Any) -> Any:
        return (await self.execute(statement, params)).scalar()


async def _take_the_lock(session: Session) -> None:
    """Begin a write, waiting on the loop while DBOS's threads or other processes hold the lock."""
    began = time.monotonic()
    while True:
        try:
            session.connection().execute(_BEGIN)
            return
        except OperationalError as error:
            waited = time.monotonic() - began
            if "SQLITE_BUSY" not in getattr(error.orig, "sqlite_errorname", "") or waited > LOCKED_SECONDS:
                raise
            await asyncio.sleep(min(0.001 + waited / 10, 0.1))


def _engine(url: URL, timeout: float) -> Engine:
    options = {"timeout": timeout, "isolation_level": None}
    engine = create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON")

    return engine
