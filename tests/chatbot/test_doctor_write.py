import pytest

from chatbot.config import load_config
from chatbot.diagnosis.findings import Report
from chatbot.diagnosis.writes import TicketTrial, try_writes
from pipelines.settings import ProjectSettings
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.support import git
from tests.trackers.conftest import tracker_rig  # noqa: F401
from trackers.tracker import Query


async def failures(world, *channels):
    report = Report(lambda _: None)
    await try_writes("shop", load_config(world.write_config()).sole, channels, report)
    return {each.check: each.detail for each in report.findings if not each.ok}


def left(world):
    states = [item["state"] for item in (*world.github.issues.values(), *world.github.pulls.values())]
    return states, git(world.github.git.folder, "branch", "--format=%(refname:short)").split()


async def test_every_write_is_made_and_cleaned_up(world):
    slack = await world.add_chat(FakeSlack())
    world.project["channels"] = [slack.channel]
    assert await failures(world) == {}
    assert (left(world), slack.messages) == ((["closed", "closed"], ["trunk"]), [])
    assert [slack.count("POST", f"chat.{verb}") for verb in ("postMessage", "update", "delete")] == [1, 1, 1]


async def test_a_failed_step_is_named_and_what_was_made_is_still_cleaned_up(world):
    await world.add_chat(FakeSlack())
    world.github.denied = {"pull_requests=write"}
    world.github.fail("POST", "/issues$", 502, after=True)
    failed = await failures(world)
    assert set(failed) == {"shop ticket", "shop ticket comment", "shop repository pull request", "chat message"}
    assert "pull_requests=write" in failed["shop repository pull request"] and "--channel" in failed["chat message"]
    assert left(world) == (["closed"], ["trunk"])


async def test_a_write_that_is_dropped_fails_and_what_is_left_is_named(world):
    world.github.fail("PATCH", "/issues/", 200, times=2)
    failed = await failures(world)
    assert "edited comment did not read back" in failed["shop ticket comment"]
    assert "close ticket 1 by hand" in failed["shop clean-up"]


async def test_teams_is_written_to_once_the_bot_has_heard_from_the_channel(world):
    teams = await world.add_chat(FakeTeams())
    assert "Mention it there" in (await failures(world, teams.channel))["teams message"]
    await world.serve()
    await teams.say("help")
    await world.settled()
    before = list(teams.activities)
    assert await failures(world, teams.channel) == {}
    assert teams.activities == before and teams.count("DELETE", "/activities/") == 1


async def test_the_ticket_trial_passes_on_every_tracker(tracker_rig):  # noqa: F811
    if tracker_rig.tracker.type == "local":
        pytest.skip("its rig has a database of its own")
    report = Report(lambda _: None)
    await TicketTrial("shop", report, ProjectSettings(repos=["."], tracker=tracker_rig.connection())).run()
    assert [each.ok for each in report.findings] == [True] * 3, report.findings
    assert [ticket.is_open for ticket in await tracker_rig.tracker.search(Query(only_open=False))] == [False]


def test_a_report_holds_no_token_and_no_login():
    report = Report(lambda _: None)
    report.add("shop", False, f"https://me:pw@git.example/shop refused ghp_{'a' * 36}")
    assert report.findings[0].detail == "https://[redacted]@git.example/shop refused [redacted]"
