"""What is particular to Gitea. tests/peers runs those that need no fake against a real server too."""

import asyncio

import pytest

from core import retry
from core.errors import NotFound, Refused, Unavailable, Unclear
from tests.fakes.service import FakeService
from tests.trackers.rigs import gitea as rigs
from trackers.code_host import PullDraft
from trackers.gitea.issues import GiteaIssues
from trackers.settings import TrackerSettings
from trackers.tracker import Kind, NewTicket, Query

MARK = "0123456789abcdef"


@pytest.fixture
async def issues(tmp_path):
    async with rigs.tracker_rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def pulls(issues):
    return rigs.GiteaCodeHostRig(issues.server)


@pytest.fixture
async def opened(pulls):
    await pulls.push("fix")
    return await pulls.host.open(PullDraft("fix", "main", "A fix", "Words"))


async def test_tickets_filed_together_make_their_label_once(issues):
    await asyncio.gather(*(issues.tracker.create(NewTicket("T", "B", ("phase",)), f"{n:016}") for n in range(4)))
    assert [label["name"] for label in await issues.call("root", "GET", "/labels")] == ["phase"]


async def test_a_label_that_exists_twice_is_still_found(issues):
    id = await issues.file_as("dana", "T", "B", ["phase"])
    await issues.call("root", "POST", "/labels", {"name": "phase", "color": "#cccccc"})
    assert [ticket.id for ticket in await issues.tracker.search(Query(label="Phase"))] == [id]


async def test_a_reader_files_nothing_rather_than_a_ticket_without_its_labels(issues):
    await issues.label_id("phase")
    with pytest.raises(Refused, match="write access"):
        await issues.connect(token=issues.server.tokens["sam"]).create(NewTicket("T", "B", ("phase",)), MARK)
    assert await issues.tracker.search(Query()) == []


async def test_issue_types_become_labels_and_fields_are_sent(issues):
    tracker = issues.connect(issue_types={"bug": "Kind/Bug"}, fields={"assignees": ["dana"]})
    made = await tracker.read((await tracker.create(NewTicket("T", "B", (), Kind.BUG), MARK)).id)
    assert (made.labels, made.assignees) == (("Kind/Bug",), ("dana",))


async def test_a_title_at_the_limit_arrives_whole(issues):
    assert (await issues.tracker.create(NewTicket("w" * 255, "B"), MARK)).title == "w" * 255


async def test_a_pull_request_is_not_a_ticket(issues, pulls, opened):
    with pytest.raises(NotFound, match="pull request"):
        await issues.tracker.read(opened.id)
    assert await issues.tracker.search(Query()) == []
    assert issues.tracker.tickets_in(await pulls.webhook(opened.id, "secret"), "secret") == []


async def test_a_review_counts_once_it_is_submitted(pulls, opened):
    await pulls.call("dana", "POST", f"/pulls/{opened.id}/reviews", {"event": "REQUEST_CHANGES", "body": "Not yet"})
    line = {"path": "cart.py", "new_position": 1, "body": "Unsent"}
    await pulls.call("bot", "POST", f"/pulls/{opened.id}/reviews", {"body": "Unsent", "comments": [line]})
    assert [comment.body for comment in await pulls.host.comments(opened.id)] == ["Not yet"]


async def test_with_dependencies_turned_off_there_are_no_links_to_make(issues):
    first, second = [await issues.file_as("dana", "T", "B") for _ in range(2)]
    await issues.call(
        "root", "PATCH", "", {"has_issues": True, "internal_tracker": {"enable_issue_dependencies": False}}
    )
    await issues.tracker.link(second, requires=[first])
    assert await issues.tracker.linked(second) == []


async def test_closing_before_a_dependency_says_why_not(issues):
    first, second = [await issues.file_as("dana", "T", "B") for _ in range(2)]
    await issues.tracker.link(second, requires=[first])
    with pytest.raises(Refused, match="open dependencies"):
        await issues.tracker.close(second)


async def test_a_label_late_in_a_long_history_is_seen(issues):
    id = await issues.file_as("dana", "T", "B")
    for n in range(55):
        await issues.comment_as("dana", id, f"Comment {n}")
    await issues.label_as("dana", id, "phase")
    assert [change.value for change in await issues.tracker.changes(id)] == ["phase"]


async def test_an_administrator_is_told_exactly_who_may_write(issues):
    tracker = issues.connect(token=issues.server.tokens["root"])
    assert [await tracker.can_write(user) for user in ("dana", "sam", "nobody-at-all")] == [True, False, False]


async def test_a_member_of_a_reading_team_never_passes_for_a_writer(issues):
    issues.needs("http")
    issues.fake.teams = [{"units_map": {"repo.pulls": "read"}}]
    issues.fake.team_members = {"sam"}
    with pytest.raises(Refused, match="administrator"):
        await issues.tracker.can_write("sam")


async def test_a_fork_with_a_branch_of_the_same_name_is_not_ours(issues, pulls, opened):
    issues.needs("http")
    issues.fake.issues[int(opened.id)]["pull_request"]["repo_id"] = 2
    assert await pulls.host.find("fix") is None


async def test_a_write_that_times_out_is_unclear_and_not_repeated(issues, monkeypatch):
    held = issues.fail("create", None, after=True)
    monkeypatch.setattr(retry, "TIMEOUT_SECONDS", 1)
    with pytest.raises(Unclear):
        await issues.tracker.create(NewTicket("T", "B"), MARK)
    held.release.set()
    assert issues.count("create") == 1


async def test_a_server_that_is_down_certainly_filed_nothing():
    async with FakeService() as stopped:
        tracker = GiteaIssues(TrackerSettings(url=f"{stopped.url}/acme/shop", token="a-token"))
    with pytest.raises(Unavailable, match="could not be reached") as raised:
        await tracker.create(NewTicket("T", "B"), MARK)
    assert not isinstance(raised.value, Unclear)
