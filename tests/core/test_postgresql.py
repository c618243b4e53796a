"""What hosted PostgreSQL does: options in its URLs, connections that it ends, and spells without writes."""

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from core.errors import ConfigError
from core.store.counters import next_number
from core.store.database import Database
from core.store.queue.job import is_outage
from tests.postgres import end_connections, refuse_writes

LIBPQ = "?channel_binding=prefer&connect_timeout=5&keepalives_idle=30&gssencmode=disable&sslmode=prefer"


async def count(db):
    async with db.transaction() as tx:
        return await next_number(tx, "counter")


@pytest.mark.parametrize("options", [LIBPQ, "?pgbouncer=true&supa=base-pooler.x&schema=public&connection_limit=1"])
async def test_a_url_with_a_hosted_service_s_options_works(postgres, options):
    async with Database(postgres.new_database().replace("postgresql:", "postgres:") + options) as db:
        assert await count(db) == 1
        psycopg.connect(str(db.url)).close()  # as the queue does


async def test_server_options_in_a_url_take_effect(postgres):
    async with Database(postgres.new_database() + "?options=-c%20work_mem%3D9MB") as db:
        assert await db.first(text("SHOW work_mem")) == "9MB"
        assert await db.first(text("SHOW idle_in_transaction_session_timeout")) == "20s"


@pytest.mark.parametrize(("options", "why"), [("channel_binding=require", "channel binding"), ("ssl=true", "SSL")])
async def test_protection_that_a_url_demands_is_never_dropped(postgres, options, why):
    with pytest.raises(ConfigError, match=why):
        await Database(f"{postgres.new_database()}?{options}").__aenter__()


@pytest.mark.parametrize("options", ["", LIBPQ])
async def test_a_killed_connection_goes_unnoticed_when_idle_and_is_an_outage_when_in_use(postgres, options):
    async with Database((url := postgres.new_database()) + options) as db:
        end_connections(url)
        assert await count(db) == 1
        with pytest.raises(DBAPIError) as raised:
            async with db.transaction() as tx:
                await next_number(tx, "counter")
                end_connections(url)

    assert is_outage(raised.value)


@pytest.mark.parametrize("options", ["", LIBPQ])
async def test_refused_writes_are_an_outage_that_ends_without_a_restart(postgres, options):
    async with Database((url := postgres.new_database()) + options) as db:
        with refuse_writes(url), pytest.raises(DBAPIError) as raised:
            await count(db)

        assert is_outage(raised.value)
        assert await count(db) == 1
