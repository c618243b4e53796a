"""What is particular to GitLab."""

import base64
import hmac
import json
from dataclasses import replace

import pytest

from core.errors import NotFound, Refused
from core.files import Attachment
from tests.fakes.gitlab import PATH, FakeGitLab
from tests.trackers.rigs.gitlab import Issues, MergeRequests
from trackers.code_host import PullDraft
from trackers.gitlab.issues import GitLabIssues
from trackers.settings import TrackerSettings
from trackers.tracker import Delivery, Kind, NewTicket

DRAFT = NewTicket("A bug", "Words", ("bug",), Kind.BUG)
PULL = PullDraft("work", "main", "A fix", "Words")


@pytest.fixture
async def fake():
    async with FakeGitLab() as fake:
        fake.push("work")
        yield fake


def connect(fake, **settings):
    return Issues(fake, fake.issues).connect(**settings)


@pytest.fixture
def tracker(fake):
    return connect(fake)


@pytest.fixture
def host(fake):
    return MergeRequests(fake, fake.merge_requests).host


@pytest.mark.parametrize("url", ["git@gitlab.com:acme/web/shop.git", "https://gitlab.com/Acme/web/shop/-/issues"])
def test_subgroups_are_part_of_the_address(url):
    tracker = GitLabIssues(TrackerSettings(url=url))
    assert tracker.address == "https://gitlab.com/acme/web/shop"
    assert tracker.ticket_id("https://gitlab.com/acme/web/shop/-/work_items/12#note_3") == "12"
    assert tracker.ticket_id("https://gitlab.com/acme/web/shop/-/merge_requests/12") is None


async def test_a_server_installed_in_a_folder_is_found_by_its_api_url():
    async with FakeGitLab("/gitlab") as fake:
        tracker = connect(fake, api_url=f"{fake.url}/gitlab/api/v4")
        assert tracker.ticket_id((await tracker.create(DRAFT, "abc")).url) == "1"


async def test_nothing_we_write_runs_as_a_quick_action(fake, tracker, host):
    text = "/close\n\nwords\r\n/assign @dana\n```\n/label ~bug\n```\n/merge"
    ticket = await tracker.create(replace(DRAFT, body=text), "abc")
    await tracker.update(ticket.id, replace(DRAFT, body=text))
    await tracker.edit_comment(ticket.id, await tracker.comment(ticket.id, text, None), text, "abc")
    pull = await host.open(replace(PULL, body=text))
    await host.comment(pull.id, text, "abc")
    assert fake.quick_actions == []
    assert (await tracker.read(ticket.id)).body == text.replace("\r", "")


async def test_labels_that_gitlab_would_drop_are_refused(fake, tracker):
    del fake.access["bot"]
    with pytest.raises(Refused, match="Nothing was filed"):
        await tracker.create(DRAFT, "abc")
    assert not fake.issues
    fake.add_issue("dana", "Theirs", labels=["bug"])
    with pytest.raises(Refused, match="label phase, bug"):
        await tracker.label("1", add=["phase"], remove=["bug"])
    with pytest.raises(Refused, match="comma"):
        tracker.check(replace(DRAFT, labels=("one, two",)))


async def test_a_wrong_project_is_not_found_rather_than_blamed_on_labels(fake):
    with pytest.raises(NotFound, match="Project Not Found"):
        await connect(fake, url=f"{fake.url}/acme/other").create(DRAFT, "abc")


async def test_the_issue_type_and_extra_fields_are_sent_and_a_refused_one_is_named(fake):
    await connect(fake, issue_types={"bug": "Incident"}, fields={"confidential": True, "labels": "a,b"}).create(
        DRAFT, "abc"
    )
    assert fake.issues[1]["_sent"]["labels"] == "bug,a,b"
    assert fake.issues[1]["_sent"].items() >= {"issue_type": "incident", "confidential": True}.items()
    with pytest.raises(Refused, match="issue_type does not have a valid value"):
        await connect(fake, issue_types={"bug": "Defect"}).create(DRAFT, "abc")


@pytest.mark.parametrize(("is_premium", "dependency"), [(True, "is_blocked_by"), (False, "relates_to")])
async def test_a_dependency_blocks_where_the_licence_allows(fake, tracker, is_premium, dependency):
    fake.is_premium = is_premium
    for title in "abc":
        fake.add_issue("dana", title)
    await tracker.link("3", parent="1", requires=["2"])
    assert fake.links == {(3, 1): "relates_to", (3, 2): dependency}


@pytest.mark.parametrize(("is_premium", "assignees"), [(True, ("bot", "dana")), (False, ("bot",))])
async def test_assigning_keeps_the_others_where_the_licence_allows(fake, tracker, is_premium, assignees):
    fake.is_premium = is_premium
    fake.set_assignees("dana", fake.add_issue("dana", "Theirs"), ["dana"])
    await tracker.assign("1", "bot")
    assert (await tracker.read("1")).assignees == assignees
    assert [(change.value, change.actor.id) for change in await tracker.changes("1")] == [
        ("dana", "dana"),
        ("bot", "bot"),
    ]


async def test_a_comment_cannot_pass_for_an_assignment(fake, tracker):
    fake.add_note("sam", fake.add_issue("dana", "Theirs"), "assigned to @bot")
    assert await tracker.changes("1") == []


async def test_a_similar_name_gives_no_write_access(tracker):
    assert [await tracker.can_write(name) for name in ("dan", "danaher", "DANA", "")] == [False, False, True, False]


async def test_internal_notes_are_left_out(fake, tracker):
    fake.add_note("dana", fake.add_issue("dana", "Theirs"), "The customer is Acme", internal=True)
    assert await tracker.comments("1") == []


async def test_a_part_kept_to_members_is_not_public(fake, tracker, host):
    fake.project |= {"visibility": "public", "repository_access_level": "private"}
    assert (await tracker.is_public(), await host.is_public()) == (True, False)


async def test_every_spelling_of_an_upload_is_fetched_from_the_api_and_nothing_else_is(fake, tracker):
    upload = f"/uploads/{'a' * 32}"
    fake.uploads["a" * 32, "größe.png"] = b"image"
    text = f'<img src="{upload}/größe.png"> [b]({fake.repo_url}{upload}/b.pdf) {fake.url}/-/project/5{upload}/c.txt.'
    fake.add_issue("dana", "Theirs", f"{text} [other]({fake.url}/acme/other{upload}/d.txt)")
    files = await tracker.attachments("1")
    assert [file.name for file in files] == ["größe.png", "b.pdf", "c.txt"]
    assert await tracker.download(files[0]) == b"image"
    with pytest.raises(NotFound):
        await tracker.download(files[1])
    for name in ("../../variables", "%2e%2e%2fvariables"):
        with pytest.raises(Refused, match="not stored"):
            await tracker.download(Attachment("x", files[2].url.replace("c.txt", name)))


async def test_a_signed_webhook_is_accepted_until_its_body_changes(tracker, host):
    secret = "whsec_" + base64.b64encode(b"a signing key").decode()
    event = {"object_kind": "issue", "project": {"path_with_namespace": PATH}, "object_attributes": {"iid": 4}}
    body = json.dumps(event).encode()
    signature = base64.b64encode(hmac.digest(b"a signing key", b"one.1700000000." + body, "sha256")).decode()
    headers = {"webhook-id": "one", "webhook-timestamp": "1700000000", "webhook-signature": f"v1,old v1,{signature}"}
    assert tracker.tickets_in(Delivery(headers, {}, body), secret) == ["4"]
    assert host.pulls_in(Delivery(headers, {}, body), secret) == []
    with pytest.raises(Refused):
        tracker.tickets_in(Delivery(headers, {}, body.replace(b"4", b"5")), secret)


async def test_a_forks_branch_of_the_same_name_is_not_ours(fake, host):
    await host.open(PULL)
    fake.merge_requests[1]["source_project_id"] = 99
    assert await host.find("work") is None


async def test_a_merge_request_that_someone_retargeted_is_not_opened_again(fake, host):
    pull = await host.open(PULL)
    fake.merge_requests[1]["target_branch"] = "release"
    assert (await host.open(PULL)).id == pull.id


async def test_a_job_that_may_fail_holds_nothing_up(fake, host):
    pull = await host.open(PULL)
    for status in ("failed", "manual"):
        fake.add_status(pull.head, f"optional {status}", status, allow_failure=True)
        fake.add_status(pull.head, status, status)
    assert [check.name for check in await host.failed_checks(pull)] == ["failed"]


async def test_a_merged_results_pipeline_counts_only_for_its_own_commit(fake, host):
    pull = await host.open(PULL)
    fake.merge_requests[1]["head_pipeline"] = {"ref": "refs/merge-requests/1/merge", "sha": "trial"}
    fake.commits["trial"] = {"id": "trial", "parent_ids": [fake.branches["main"], pull.head]}
    fake.add_status("trial", "test", "failed")
    assert [check.name for check in await host.failed_checks(pull)] == ["test"]
    fake.push("work")
    assert await host.failed_checks(await host.find("work")) == []
