"""What a project's settings do to a run, where no other test shows it."""

import asyncio

import pytest

from chatbot.config import load_config
from core.errors import ConfigError
from pipelines.project import repos_of
from pipelines.settings import ProjectSettings
from tests.fakes.model import say
from tests.pipelines.driver import BRANCH, outcome
from tests.world import FIXED_CART, NEW_TEST, write
from trackers.code_host import PullDraft


async def test_a_run_starts_from_base_branch_aims_at_it_and_asks_the_reviewers(runs):
    runs.push({"release.txt": "2\n"}, "release")
    runs.world.project |= {"base_branch": "release", "reviewers": ["dana"]}

    assert outcome(await runs.start()) == "success"
    assert (runs.pushed("release.txt"), runs.pull["base"]["ref"]) == ("2\n", "release")
    assert [person["login"] for person in runs.pull["requested_reviewers"]] == ["dana"]


async def test_reviewers_are_asked_once_when_a_draft_becomes_verified_and_an_unknown_one_costs_nothing(runs):
    runs.world.project["reviewers"] = ["nobody-at-all", "dana"]
    runs.budget["test_attempts"] = 1
    runs.cast.coder += [write({"test_cart.py": NEW_TEST}), say("Done.")]
    assert (outcome(await runs.start()), runs.pull["requested_reviewers"]) == ("checks failed", [])

    for words, files in (("Mend it", {"cart.py": FIXED_CART}), ("Say more", {"cart.py": FIXED_CART + "# More\n"})):
        runs.cast.coder += [write(files), say("Done.")]
        assert (outcome(await runs.say(words)), runs.pushed("cart.py")) == ("success", files["cart.py"])
        assert [person["login"] for person in runs.pull["requested_reviewers"]] == ["dana"]


async def test_reviewers_are_asked_on_a_pull_request_that_was_there_already(runs):
    runs.world.project["reviewers"] = ["dana"]
    await runs.start(headless=False)
    runs.push({"notes.txt": "Begun by hand\n"}, BRANCH)
    await runs.app.project.repos["shop"].host.open(PullDraft(BRANCH, "trunk", "Discounts", ""))

    assert (outcome(await runs.say("approve")), len(runs.github.pulls)) == ("success", 1)
    assert [person["login"] for person in runs.pull["requested_reviewers"]] == ["dana"]


async def test_the_coder_is_told_of_checks_that_changed_while_the_run_waited(runs):
    await runs.start(headless=False)
    runs.world.project["verify"] = "python3 -m unittest test_cart"
    runs.app.project.settings = load_config(runs.world.write_config()).sole

    assert outcome(await runs.say("approve")) == "success"
    briefing = runs.world.asked("coder")[0].text
    assert "checks are now: `python3 -m unittest test_cart`" in briefing and "unittest discover" not in briefing


async def test_a_check_is_stopped_at_check_timeout(runs):
    runs.world.project |= {"verify": "sleep 60", "sandbox": {"check_timeout": 0.1}}
    assert "ran out of time (`check_timeout`)" in (await runs.start(headless=False)).position.question.text


async def test_a_clone_is_stopped_at_clone_timeout():
    async def stall(reader, writer):
        await reader.read()
        writer.close()

    async with await asyncio.start_server(stall, "127.0.0.1", 0) as server:
        url = f"git://127.0.0.1:{server.sockets[0].getsockname()[1]}/shop"
        (repo,) = repos_of(ProjectSettings(repos=[{"url": url}], sandbox={"clone_timeout": 0.05}))
        with pytest.raises(ConfigError, match=r"did not finish within 0\.05 s"):
            await repo.mirror.refresh()
