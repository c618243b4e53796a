import asyncio
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from core.errors import ConfigError
from core.store import database
from core.store.counters import locked_counter, next_number
from core.store.database import Database, after_commit, lock
from core.store.dedupe import mark_handled
from core.store.queue.job import is_outage
from core.store.tables import ConversationRow, CounterRow, EntryRow, Row
from core.store.write_priority import WritePriority, current_work


@pytest.fixture
async def db(each_database):
    async with Database() as opened:
        yield opened


@pytest.fixture
async def on_postgresql(postgres):
    async with Database(postgres.new_database()) as opened:
        yield opened


async def test_the_migrations_make_exactly_the_tables(db):
    def differences(session):
        return compare_metadata(MigrationContext.configure(session.connection()), Row.metadata)

    async with db.reading() as reader:
        assert await reader.run_sync(differences) == []


@pytest.mark.usefixtures("each_database")
async def test_simultaneous_first_starts_all_succeed():
    async def start():
        async with Database() as db, db.transaction() as tx:
            return await next_number(tx, "starts")

    assert sorted(await asyncio.gather(*(start() for _ in range(4)))) == [1, 2, 3, 4]


async def test_a_newer_schema_is_refused(db):
    async with db.transaction() as tx:
        await tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(ConfigError, match=r"newer Threadsmith \(schema 9999\). Upgrade"):
        await Database().__aenter__()


async def test_a_failed_transaction_leaves_nothing_and_calls_nobody(db):
    called = []
    with pytest.raises(IntegrityError):
        async with db.transaction() as tx:
            await next_number(tx, "lost")
            after_commit(tx, lambda: called.append("failed"))
            tx.add(EntryRow(conversation="there is none", number=1, body=""))
    async with db.transaction() as tx:
        await next_number(tx, "kept")
        after_commit(tx, lambda: called.append("committed"))
        assert not called

    assert called == ["committed"]
    assert await db.all(select(CounterRow.name)) == ["kept"]


async def test_counters_never_repeat_across_processes(db):
    async def count(through):
        async with through.transaction() as tx:
            return await next_number(tx, "phase", past=40), await mark_handled(tx, "once")

    async with Database() as other:
        numbers, firsts = zip(*await asyncio.gather(*map(count, [db, other] * 10)), strict=True)

    assert sorted(numbers) == list(range(41, 61))
    assert sum(firsts) == 1


async def test_a_lock_keeps_others_waiting_but_not_readers(db):
    order = []

    async def second(other):
        async with other.transaction() as tx:
            await lock(tx, "name")
            order.append("second")

    async with Database() as other:
        async with db.transaction() as tx:
            await locked_counter(tx, "name")
            await tx.flush()
            waiting = asyncio.create_task(second(other))
            assert not await other.has(CounterRow, "name")
            await asyncio.sleep(0.1)
            order.append("first")
        await waiting

    assert order == ["first", "second"]


async def test_a_cancelled_transaction_frees_its_locks(db):
    async def hold(holding):
        async with db.transaction() as tx:
            await next_number(tx, "counter")
            holding.set()
            await asyncio.Future()

    holder = asyncio.create_task(hold(holding := asyncio.Event()))
    await holding.wait()
    holder.cancel()

    async with db.transaction() as tx:
        assert await next_number(tx, "counter") == 1


async def test_any_text_and_large_numbers_can_be_stored_and_found(db):
    async with db.transaction() as tx:
        await lock(tx, "a\0b\ud83d")
        tx.add(ConversationRow(id="a\0b\ud83d", system="é\0", state=""))
        await tx.flush()
        tx.add(EntryRow(conversation="a\0b\ud83d", number=2**40, body=""))

    assert (await db.get(ConversationRow, "a\0b\ud83d")).system == "é\N{REPLACEMENT CHARACTER}"
    assert await db.all(select(EntryRow.number)) == [2**40]


@pytest.mark.parametrize(
    "wrong", [text("SELECT * FROM no_such_table"), text("SELECT * FROM counters WHERE value = :v").params(v=object())]
)
async def test_a_wrong_statement_is_no_outage(db, wrong):
    with pytest.raises(DBAPIError) as raised:
        await db.first(wrong)

    assert not is_outage(raised.value)


async def test_a_slow_query_leaves_the_loop_to_others(db):
    turns = 0
    counting = text("WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 9999) SELECT max(i) FROM n")

    async def meanwhile():
        nonlocal turns
        turns += 1

    async with db.reading(is_slow=True) as reader:
        other = asyncio.create_task(meanwhile())
        assert (await reader.scalar(counting), turns) == (9999, 1)
    await other


async def test_events_write_before_waiting_jobs_and_no_flood_stops_the_jobs():
    lines, order, may_leave = WritePriority(jobs_at_a_time=1), [], asyncio.Event()

    async def write(name, work):
        current_work.set(work)
        async with lines.wait():
            order.append(name)
            if not work:
                await may_leave.wait()

    flood = [asyncio.create_task(write("event", None)) for _ in range(2)]
    job = asyncio.create_task(write("job", ("turn", "1")))
    for _ in range(5):
        await asyncio.sleep(0)
    flood.append(asyncio.create_task(write("later event", None)))
    await job
    may_leave.set()
    await asyncio.gather(*flood)

    assert order == ["event", "event", "later event", "job"]


async def test_a_sqlite_file_restored_from_a_dump_takes_writes_beside_a_reader(tmp_path):
    async with Database() as db:
        with closing(sqlite3.connect(db.url.database)) as original:
            dump = "\n".join(original.iterdump())
    with closing(sqlite3.connect(tmp_path / "restored.db")) as other:
        other.executescript(dump)
        async with Database(f"sqlite:///{tmp_path}/restored.db") as db:
            other.executescript("BEGIN; SELECT * FROM counters")
            async with db.transaction() as tx:
                assert await next_number(tx, "counter") == 1


async def test_a_locked_sqlite_file_is_an_outage(monkeypatch):
    monkeypatch.setattr("core.store.sqlite.LOCKED_SECONDS", 0.05)
    async with Database() as db, Database() as other, db.transaction():
        with pytest.raises(DBAPIError) as raised:
            async with other.transaction():
                pass

    assert is_outage(raised.value)


async def test_a_deadlock_is_an_outage_for_one_side_only(on_postgresql):
    both = asyncio.Barrier(2)

    async def take(first, second):
        async with on_postgresql.transaction() as tx:
            await tx.execute(text("SET LOCAL deadlock_timeout = '20ms'"))
            await lock(tx, first)
            await both.wait()
            await lock(tx, second)

    (error,) = filter(None, await asyncio.gather(take("a", "b"), take("b", "a"), return_exceptions=True))
    assert is_outage(error)


async def test_a_frozen_transaction_loses_its_locks(postgres, monkeypatch):
    async with Database(url := postgres.new_database()) as db:
        monkeypatch.setattr(database, "OPEN_TRANSACTION_SECONDS", 0.3)
        with pytest.raises(DBAPIError) as raised:
            async with Database(url) as frozen, frozen.transaction() as stuck:
                await next_number(stuck, "counter")
                async with db.transaction() as tx:
                    assert await next_number(tx, "counter") == 1

    assert is_outage(raised.value)


async def test_every_failure_during_a_restart_is_an_outage(postgres, on_postgresql):
    postgres.stop()
    try:
        for _ in ("a pooled connection", "a new one"):
            with pytest.raises((DBAPIError, ConnectionError)) as raised:
                await on_postgresql.first(select(1))
            assert is_outage(raised.value)
    finally:
        postgres.start()

    assert await on_postgresql.first(select(func.count(CounterRow.name))) == 0


@pytest.mark.parametrize("url", ["mysql://host/name", "postgresql://host", "sqlite://", "nonsense"])
def test_an_address_of_another_kind_is_refused(url):
    with pytest.raises(ConfigError, match="THREADSMITH_DATABASE_URL must look like"):
        Database(url)


async def test_a_database_that_cannot_be_opened_is_named_without_its_password(postgres, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    missing = f"postgresql://test:a-long-password@127.0.0.1:{postgres.port}/missing"

    for url, why in {missing: "does not exist", f"sqlite:///{tmp_path}/notes.txt": "not a database"}.items():
        with pytest.raises(ConfigError, match=f"Cannot open the database .*{why}") as raised:
            await Database(url).__aenter__()
        assert "a-long-password" not in str(raised.value)


async def test_a_probe_changes_nothing_and_names_a_user_who_may_not_create_tables(postgres, on_postgresql):
    async with on_postgresql.transaction() as tx:
        await tx.execute(text("CREATE ROLE reader LOGIN"))
    url = postgres.new_database()

    await Database(url).probe()
    with pytest.raises(ConfigError, match="may not create tables"):
        await Database(url.replace("test@", "reader@")).probe()
