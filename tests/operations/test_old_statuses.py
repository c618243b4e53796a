import json
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

from chatbot.console.runs import ShownRun
from core.home import home
from core.store.database import Database
from core.store.tables import EventRow, RunRow
from pipelines.runs.queries import state_of
from pipelines.runs.status import AWAITING_PREREQUISITES

DUMP = Path(__file__).with_name("schemas") / "0001.sql"


def store_old_runs(*runs):
    """Make a database of version 0001 whose runs, from number 2 on, differ from its first in these ways."""
    home().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home() / "threadsmith.db")) as db, db:
        db.executescript(DUMP.read_text())
        db.row_factory = sqlite3.Row
        first = dict(db.execute("SELECT * FROM runs").fetchone())
        for id, (columns, state) in enumerate(runs, 2):
            row = first | {"id": id, "live": str(id), "waits_for": None} | columns
            row["state"] = json.dumps(json.loads(first["state"]) | {"question": None} | state)
            db.execute(f"INSERT INTO runs VALUES ({', '.join('?' for _ in row)})", list(row.values()))


def asking(kind):
    return {"question": {"kind": kind, "text": "Well?"}}


async def migrated(*conditions):
    async with Database() as db:
        return await db.all(select(RunRow).where(RunRow.id > 1, *conditions).order_by(RunRow.id))


async def test_each_stored_run_gets_the_status_that_it_had():
    old = {
        "working": ({}, {}),
        "stopping": ({"stopped_by": "Stopped by Dana."}, {}),
        "awaiting_approval": ({"waits_for": "approval"}, asking("approval")),
        "awaiting_answer": ({"waits_for": "answer"}, asking("answer")),
        "blocked": ({"waits_for": "prerequisites"}, asking("prerequisites")),
        "rechecking": ({}, asking("prerequisites")),
        "in_review": ({"live": None, "waits_for": "review"}, {}),
        "closed": ({"live": None}, {}),
    }
    store_old_runs(*old.values())

    assert [row.status for row in await migrated()] == list(old)


async def test_a_stored_question_is_a_models_if_the_run_had_a_branch():
    store_old_runs(*(({"waits_for": "answer"}, asking("answer") | {"branch": name}) for name in ("", "fix/1")))

    assert [state_of(row).position.question.asked_by for row in await migrated()] == ["step", "model"]


async def test_a_stored_ending_gets_its_outcome():
    store_old_runs()
    body = json.dumps({"kind": "ended", "text": "", "ending": {"outcome": "no change"}})
    with closing(sqlite3.connect(home() / "threadsmith.db")) as old, old:
        old.execute("INSERT INTO events (run, number, kind, body, at) VALUES (1, 99, 'ended', ?, 0)", [body])

    async with Database() as db:
        assert await db.all(select(EventRow.outcome).where(EventRow.outcome.is_not(None))) == ["no change"]


async def test_the_console_shows_a_slice_that_is_being_rechecked_as_blocked():
    store_old_runs(({}, asking("prerequisites")))

    (row,) = await migrated(RunRow.status.in_(AWAITING_PREREQUISITES))

    assert ShownRun(row, None).standing[0] == "blocked"
