"""The base's checks run once for each commit and environment, and ahead of time where they can."""

import asyncio

import pytest

from core.home import home
from pipelines.verification import baselines, check_runner
from pipelines.verification.environment import detect_environment
from sandbox.settings import CodeSettings
from tests.fakes.model import call
from tests.fakes.slack import FakeSlack
from tests.pipelines.driver import outcome
from tests.pipelines.verification.test_without_a_run import base, edited, repo, workspaces  # noqa: F401
from tests.support import eventually
from tests.world import SPEC, plan


@pytest.fixture
def checked(monkeypatch):
    commands, run_checks = [], check_runner.run_checks

    async def counted(*args):
        commands.extend(args[-1])
        return await run_checks(*args)

    monkeypatch.setattr(check_runner, "run_checks", counted)
    return commands


async def test_results_are_shared_until_they_cannot_be_trusted(workspaces, base, checked, tmp_path, monkeypatch):  # noqa: F811
    async def rerun(source=base, times=1, **settings):
        environment = detect_environment(source, CodeSettings(verify=["true", "false"], **settings))
        checked.clear()
        stores = [baselines.BaselineStore(tmp_path / "kept", "shop", workspaces) for _ in range(times)]
        await asyncio.gather(*(store.baseline(source, environment) for store in stores))
        return list(checked)

    assert await rerun(times=2) == ["true", "false"]
    assert await rerun() == []
    assert await rerun(edited(base, {"a": ""})) == await rerun(env={"A": "b"}) == ["true", "false"]
    monkeypatch.setattr(baselines, "RED_SECONDS", -1)
    assert await rerun() == ["false"]
    for file in (tmp_path / "kept").glob("*.json"):
        file.write_text("{")
    assert await rerun() == ["true", "false"]


async def test_once_the_checks_have_been_green_a_new_base_is_checked_while_the_run_plans(runs, monkeypatch):
    await runs.start(headless=False)
    runs.push({"README.md": "# Later\n"})
    is_planning, run_checks = asyncio.Event(), check_runner.run_checks

    async def once_planning(*args):
        await asyncio.wait_for(is_planning.wait(), 60)
        return await run_checks(*args)

    monkeypatch.setattr(check_runner, "run_checks", once_planning)
    runs.cast.planner += [lambda seen: is_planning.set() or plan()]

    state = await runs.start(headless=False)

    assert outcome(state) == "waiting for approval"
    assert "passed (1 test) before the change" in state.position.question.text


async def test_filing_a_ticket_starts_the_set_up(world):
    world.project["setup"] = "touch ~/installed"
    slack = await world.add_chat(FakeSlack())
    await world.serve()
    world.cast.partner += [call("propose_phase", spec=SPEC)]
    thread = await slack.say("we need discounts")

    await slack.press(await world.post_with(thread, "Approve"), "Approve")

    await eventually(lambda: list(home().glob("dependencies/*-*/home/installed")))
    assert not world.asked("planner")
