"""Connects to PostgreSQL through asyncpg or, for a URL with options that only libpq honours, through psycopg."""

from contextlib import AbstractAsyncContextManager
from typing import Any

import asyncpg  # type: ignore[import-untyped]
import psycopg
from sqlalchemy import URL, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from core.store.queue.job import READ_ONLY

CONNECT_SECONDS = 10
_ASYNCPG_OPTIONS = {"host", "port", "user", "password", "application_name", "sslmode"}
_OTHER_CLIENTS_OPTIONS = ("pgbouncer", "supa", "connection_limit", "pool_timeout", "statement_cache_size", "ssl")


def for_libpq(url: URL) -> URL:
    """Return the URL without the options that hosted services add for other clients, and that libpq refuses."""
    if url.query.get("ssl") in ("true", "1", "require") and "sslmode" not in url.query:
        url = url.update_query_dict({"sslmode": "require"})
    if url.query.get("schema") == "public":
        url = url.difference_update_query(["schema"])
    if url.query.get("ssl") in ("verify-ca", "verify-full"):
        url = url.update_query_dict({"sslmode": str(url.query["ssl"])})
    return url.difference_update_query(_OTHER_CLIENTS_OPTIONS)


class PostgreSQL:
    def __init__(self, url: URL, open_transaction_seconds: float) -> None:
        self._url = url
        self._idle_limit = f"{open_transaction_seconds}s"
        driver = "asyncpg"
        connect = self._connect_asyncpg
        if url.query.keys() - _ASYNCPG_OPTIONS:  # dropping one, such as channel_binding, would weaken the connection
            driver = "psycopg"
            connect = self._connect_psycopg
        self._engine = create_async_engine(
            f"postgresql+{driver}://", async_creator=connect, pool_size=15, pool_pre_ping=True, hide_parameters=True
        )
        event.listen(self._engine.sync_engine, "handle_error", _reconnect_if_read_only)
        self._readers = async_sessionmaker(self._engine.execution_options(isolation_level="AUTOCOMMIT"))
        self._writers = async_sessionmaker(self._engine, expire_on_commit=False)

    def reading(self, *, is_slow: bool = False) -> AbstractAsyncContextManager[AsyncSession]:
        return self._readers()

    def writing(self) -> AbstractAsyncContextManager[AsyncSession]:
        return self._writers.begin()

    async def close(self) -> None:
        await self._engine.dispose()

    async def _connect_asyncpg(self) -> object:
        dsn = self._url.render_as_string(hide_password=False)
        settings = {"idle_in_transaction_session_timeout": self._idle_limit}
        try:
            return await asyncpg.connect(dsn, timeout=CONNECT_SECONDS, server_settings=settings)
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise ConnectionError(str(error) or "it did not answer") from error

    async def _connect_psycopg(self) -> object:
        place = self._url.translate_connect_args(username="user", database="dbname")
        options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **place, **self._url.query}
        try:
            connection = await psycopg.AsyncConnection.connect(**options)
            limit = "SELECT set_config('idle_in_transaction_session_timeout', %s, false)"
            await connection.execute(limit, [self._idle_limit])
            await connection.commit()
        except psycopg.Error as error:
            raise ConnectionError(str(error)) from error
        return connection


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """After a failover, open connections still lead to the old server, and only new ones to that which takes writes."""
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
        context.is_disconnect = True
