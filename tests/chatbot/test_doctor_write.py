import pytest

from chatbot.config import load_config
from chatbot.diagnosis.findings import Report
from chatbot.diagnosis.writes import TicketTrial, try_writes
from pipelines.settings import ProjectSettings
from tests.trackers.conftest import tracker_rig  # noqa: F401
from trackers.tracker import Query


async def failures(world, *channels):
    report = Report(lambda _: None)
    await try_writes("shop", load_config(world.write_config()).sole, channels, report)
    return {each.check: each.detail for each in report.findings if not each.ok}


async def test_a_write_that_is_dropped_fails_and_what_is_left_is_named(world):
    world.github.fail("PATCH", "/issues/", 200, times=2)
    failed = await failures(world)
    assert "edited comment did not read back" in failed["shop ticket comment"]
    assert "close ticket 1 by hand" in failed["shop clean-up"]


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
