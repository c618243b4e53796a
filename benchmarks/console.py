"""How long the console's pages take on a large database: `python -m benchmarks.console`.

One story is played through the server with a scripted model, and its rows are then copied many times over.
Set THREADSMITH_DATABASE_URL to an empty PostgreSQL database to measure that instead of SQLite.
"""

import asyncio
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pytest
from pydantic import TypeAdapter
from sqlalchemy import insert, select, text

from agent.messages import Entry, ToolCall, ToolResult
from core.store import tables
from core.store.database import Database
from tests.chatbot.test_console import BEARER, TOKEN, file_epic, press, request
from tests.fakes.slack import FakeSlack
from tests.world import World

RUNS, CALLS_A_RUN, THREADS, MESSAGES, ROUNDS, DAYS = 10_000, 20, 10_000, 500, 200, 90
PATHS = ("/", "/?page=200", "/runs/1", "/threads", "/threads/1", "/epics", "/epics/1", "/approvals", "/spend")
SEARCHES = ("/?q=5321", "/threads?q=5321", "/epics?q=5321", "/approvals?q=5321")


async def multiply(db: Database) -> None:
    async def copy(table, changes):
        async with db.transaction() as tx:
            first = dict((await tx.execute(select(table.__table__).limit(1))).one()._mapping)
            first = {name: value for name, value in first.items() if not (name == "id" and isinstance(value, int))}
            await tx.execute(insert(table), [first | each for each in changes])

    def spent(n):
        at = time.time() - n % DAYS * 86400
        day = f"day:shop:{datetime.fromtimestamp(at, UTC):%F}"
        return {"account": f"run:{2 + n // CALLS_A_RUN}", "day_account": day, "person": f"slack:U{n % 97}", "at": at}

    def entry(n):
        call = ToolCall(f"call{n // 2}", "read_file", {"path": f"file{n}.py"})
        result = ToolResult(call.id, "1\tdef total(prices): return sum(prices)\n" * 250)
        body = TypeAdapter(Entry).dump_json(Entry("user", (result,)) if n % 2 else Entry("assistant", (call,)))
        return {"conversation": "run:1:coder", "number": 100 + n, "body": body.decode()}

    await copy(tables.RunRow, ({"ticket": str(100 + n), "status": "closed"} for n in range(RUNS)))
    await copy(tables.SpendRow, map(spent, range(RUNS * CALLS_A_RUN)))
    await copy(tables.ApprovalRow, ({"subject": f"run:{n}"} for n in range(RUNS)))
    await copy(tables.ConversationRow, ({"id": f"run:{2 + n // 5}:{n}", "system": ""} for n in range(RUNS * 5)))
    await copy(tables.EntryRow, map(entry, range(2 * ROUNDS)))
    await copy(tables.SessionRow, ({"thread": str(n)} for n in range(THREADS)))
    await copy(tables.MessageRow, ({"session": 2 + n // 5, "key": str(n)} for n in range(THREADS * 5)))
    await copy(tables.MessageRow, ({"key": str(n), "received": 2e9 + n} for n in range(MESSAGES // 2)))
    await copy(tables.PostRow, ({"name": str(n), "created": 2e9 + n} for n in range(MESSAGES // 2)))
    await copy(tables.ProposalRow, ({"session": 2 + n} for n in range(THREADS // 10)))
    if not db.is_sqlite:
        async with db.transaction() as tx:
            await tx.execute(text("ANALYZE"))


async def timed(world: World, path: str) -> tuple[float, float, int]:
    wall, cpu = time.perf_counter(), time.process_time()
    response = await request(world, path, headers=BEARER)
    assert response.status == 200
    return (time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000, response.content_length


async def main(folder: Path, patch: pytest.MonkeyPatch) -> None:
    async with World(folder, patch) as world:
        world.set_env({"THREADSMITH_HOME": str(folder / "home"), "THREADSMITH_CONSOLE_TOKEN": TOKEN})
        slack, app = await world.add_chat(FakeSlack()), await world.serve()
        thread = await file_epic(world)
        await slack.say("/execute-phase 2", thread=thread)
        await press(world, thread, "Plan for #2", "Approve")
        await multiply(app.db)
        for path in (*PATHS, "/spend?days=90", *SEARCHES):
            wall, cpu, sizes = zip(*[await timed(world, path) for _ in range(7)], strict=True)
            print(f"{path:18} {median(wall):5.0f} ms, of which CPU {median(cpu):4.0f} ms; {sizes[0] / 1000:.0f} kB")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        asyncio.run(main(Path(folder), patch))
