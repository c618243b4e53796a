"""How steps are declared, and what they share: notes for roles, and the stored ticket."""

from dataclasses import replace

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import select

from core.store.database import MIGRATIONS
from core.store.tables import ConversationRow, TicketContextRow
from pipelines.pipeline import Continue, Step, step
from pipelines.presets import FIX_BUG, PIPELINES
from pipelines.runs.events import EventKind
from pipelines.steps import steps_named


@step("RemindOfChangelog", "minding the changelog")
async def remind(run):
    run.state.inbox.note("planner", "Mind the changelog.")
    return Continue()


def add_to_fix_bug(monkeypatch, new, *, before):
    at = FIX_BUG.names.index(before)
    monkeypatch.setitem(PIPELINES, "fix-bug", replace(FIX_BUG, steps=(*FIX_BUG.steps[:at], new, *FIX_BUG.steps[at:])))


async def test_a_new_step_runs_under_its_declared_name(runs, monkeypatch):
    add_to_fix_bug(monkeypatch, remind, before="GeneratePlan")

    await runs.start(headless=False)

    assert (await runs.told(EventKind.STEP))[8] == "RemindOfChangelog"


async def test_a_note_waits_for_its_role_while_others_take_their_rounds(runs, monkeypatch):
    add_to_fix_bug(monkeypatch, remind, before="AnalyzeCode")

    await runs.start(headless=False)

    readers = [role for role in ("scout", "triage", "planner") if "Mind the" in runs.world.asked(role)[0].text]
    assert readers == ["planner"]


def test_a_pipeline_cannot_list_a_step_that_is_not_declared():
    with pytest.raises(ValueError, match="declares a step named Tset"):
        steps_named("Test", "Tset")


def test_a_pipeline_refuses_two_steps_of_one_name():
    with pytest.raises(ValueError, match="two steps named Test"):
        replace(FIX_BUG, steps=(*FIX_BUG.steps, Step("Test", "testing again", remind.function)))


async def test_the_ticket_is_stored_apart_from_the_conversations_and_without_our_token(runs):
    token = runs.github.token

    await runs.start(ticket=runs.ticket(f"A cart should take a discount. Try it with {token}"), headless=False)

    (stored,) = await runs.app.db.all(select(TicketContextRow.parts))
    assert "take a discount" in stored and token not in stored
    assert sorted(await runs.app.db.all(select(ConversationRow.id))) == ["run:1:planner", "run:1:scout", "run:1:triage"]


@pytest.mark.parametrize(
    ("stored", "role"),
    [
        ({"step": "GeneratePlan"}, "planner"),
        ({"step": "GenerateDocs", "plan": {"summary": "S"}}, "coder"),
        ({"step": "Test", "plan": {"summary": "S"}}, "reviewer"),
        ({"step": "CommitAndPR", "plan": {"summary": "S"}, "ending": {"resume_at": "AgenticExecute"}}, "coder"),
    ],
)
def test_a_note_stored_by_version_0_1_goes_to_the_role_that_works_next(stored, role):
    migration = ScriptDirectory(str(MIGRATIONS)).get_revision("0002").module

    assert migration._grouped(stored | {"pending": ["Try again."]})["inbox"]["notes"] == {role: ["Try again."]}
