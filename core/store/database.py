"""Opens the database: SQLite in the home folder, or PostgreSQL by URL. Its errors never quote people's messages."""

import os
import zlib
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import URL, ColumnElement, Double, Select, func, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import InstrumentedAttribute, Session

from core.errors import ConfigError
from core.home import home
from core.redaction import keep_secret
from core.store.sqlite import SQLite
from core.store.write_priority import WritePriority

if TYPE_CHECKING:
    from core.store.postgresql import PostgreSQL

T = TypeVar("T")
Transaction = AsyncSession

MIGRATIONS = Path(__file__).with_name("migrations")
SCHEMA_VERSION = max(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
OPEN_TRANSACTION_SECONDS = 20
"""PostgreSQL ends a transaction that is silent for this long, so that a frozen worker cannot keep its locks."""
_BACKENDS = {"sqlite": "sqlite", "postgresql": "postgresql", "postgres": "postgresql"}
_KEYS_PER_QUERY = 10_000
_URL_VARIABLE = "THREADSMITH_DATABASE_URL"
_MAY_CREATE = text(
    "SELECT has_schema_privilege(current_schema(), 'CREATE') AND has_database_privilege(current_database(), 'CREATE')"
)


class Database:
    def __init__(self, url: str | None = None) -> None:
        self.url = _parse(url or os.environ.get(_URL_VARIABLE) or f"sqlite:///{home() / 'threadsmith.db'}")
        self.is_sqlite = self.url.drivername == "sqlite"
        self._driver = _driver_for(self.url)
        self._priority = WritePriority(jobs_at_a_time=1 if self.is_sqlite else 3)

    async def __aenter__(self) -> "Database":
        async with self._opening():
            if isinstance(self._driver, SQLite):
                await self._driver.use_wal()
            await self._migrate()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._driver.close()

    @asynccontextmanager
    async def transaction(self, *, skips_the_line: bool = False) -> AsyncIterator[Transaction]:
        """Open a transaction for writing. Keep it short, call no service inside it, and do not nest it."""
        turn = nullcontext() if skips_the_line else self._priority.wait()
        async with turn, self._driver.writing() as tx:
            yield tx
        for callback in tx.info.get("after", ()):
            callback()

    def reading(self, *, is_slow: bool = False) -> AbstractAsyncContextManager[AsyncSession]:
        """Say `is_slow` of queries that go through whole tables, or on SQLite they hold up everything else."""
        return self._driver.reading(is_slow=is_slow)

    async def all(self, query: Select[T]) -> list[T]:
        async with self.reading() as reader:
            return list(await reader.scalars(query))

    async def all_among(self, query: Select[T], column: InstrumentedAttribute[str], keys: Iterable[str]) -> list[T]:
        """Return the rows whose column holds one of the keys, which may be more than one query can take."""
        wanted = list(keys)
        found: list[T] = []
        for start in range(0, len(wanted), _KEYS_PER_QUERY):
            found += await self.all(query.where(column.in_(wanted[start : start + _KEYS_PER_QUERY])))
        return found

    async def first(self, query: Select[T]) -> T | None:
        async with self.reading() as reader:
            return await reader.scalar(query)

    async def get(self, table: type[T], key: object) -> T:
        async with self.reading() as reader:
            return await reader.get_one(table, key)

    async def has(self, table: type[object], key: object) -> bool:
        async with self.reading() as reader:
            return await reader.get(table, key) is not None

    def clock(self) -> ColumnElement[float]:
        """Return the database's time, which all machines agree on."""
        if self.is_sqlite:
            return (func.julianday("now", type_=Double) - 2440587.5) * 86400.0
        return func.extract("epoch", func.clock_timestamp()).cast(Double)

    async def probe(self) -> None:
        """Refuse, naming the fix, unless we could work here. Migrates nothing."""
        async with self._opening(), self.reading() as reader:
            is_current = await reader.run_sync(_version) == SCHEMA_VERSION
            if not (is_current or self.is_sqlite or await reader.scalar(_MAY_CREATE)):
                raise ConfigError(f"The user of {self} may not create tables. Make it the database's owner.")
        await self._driver.close()

    def __str__(self) -> str:
        return str(self.url.set(query={}))

    @asynccontextmanager
    async def _opening(self) -> AsyncIterator[None]:
        try:
            yield
        except Exception as error:
            await self._driver.close()
            if isinstance(error, OSError | DBAPIError):
                why = " ".join(str(getattr(error, "orig", error)).split())
                raise ConfigError(f"Cannot open the database {self}: {why}. Check {_URL_VARIABLE}.") from error
            raise

    async def _migrate(self) -> None:
        async with self.reading() as reader:
            if await reader.run_sync(_version) == SCHEMA_VERSION:
                return
        async with self.transaction() as tx:
            await lock(tx, "migrations")
            await tx.run_sync(_upgrade)


def after_commit(tx: Transaction, callback: Callable[[], object]) -> None:
    tx.info.setdefault("after", []).append(callback)


async def lock(tx: Transaction, name: str) -> None:
    """Keep other transactions that lock this name waiting until ours ends. On SQLite every transaction does."""
    if tx.get_bind().dialect.name != "sqlite":
        await tx.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode(errors="replace")))))


def _parse(address: str) -> URL:
    problem = f"{_URL_VARIABLE} must look like postgresql://user:password@host/name or sqlite:////a/file."
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise ConfigError(problem) from None  # the cause may quote the password
    backend = _BACKENDS.get(url.get_backend_name())
    if backend is None or url.database in (None, "", ":memory:"):
        raise ConfigError(problem)
    keep_secret(url.password or str(url.query.get("password", "")))
    if backend == "sqlite":
        return url.set(drivername=backend)
    from core.store.postgresql import for_libpq

    return for_libpq(url.set(drivername=backend))


def _driver_for(url: URL) -> "SQLite | PostgreSQL":
    if url.drivername == "sqlite":
        return SQLite(url)
    from core.store.postgresql import PostgreSQL

    return PostgreSQL(url, OPEN_TRANSACTION_SECONDS)


def _version(session: Session) -> str | None:
    if not inspect(session.connection()).has_table("alembic_version"):
        return None
    version: str | None = session.scalar(text("SELECT version_num FROM alembic_version"))
    if version and version > SCHEMA_VERSION:
        raise ConfigError(f"The database was written by a newer Threadsmith (schema {version}). Upgrade this one.")
    return version


def _upgrade(session: Session) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": session.connection()})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, "head")
