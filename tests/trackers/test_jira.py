"""What is particular to Jira, on Cloud and on Data Center."""

import pytest

from core.errors import ConfigError, NotFound, Refused, Unclear
from tests.fakes.jira import EPIC_LINK, FakeJira
from tests.trackers.rigs.jira import JiraRig
from trackers.jira.issues import JiraIssues
from trackers.settings import TrackerSettings
from trackers.tracker import Action, Kind, NewTicket, Query

MARK = "0123456789abcdef"
DRAFT = NewTicket("The coupon is lost", "Words")


@pytest.fixture(params=["cloud", "data_center"])
async def fake(request):
    async with FakeJira(cloud=request.param == "cloud") as fake:
        yield fake


@pytest.fixture
def rig(fake):
    return JiraRig(fake)


async def filed(rig, *kinds):
    return [(await rig.tracker.create(NewTicket("T", "B", (), kind), MARK)).id for kind in kinds]


@pytest.mark.parametrize(
    ("url", "root"),
    [
        ("https://Acme.atlassian.net/browse/shop", "https://acme.atlassian.net"),
        ("https://acme.atlassian.net/browse/SHOP-12?x=1", "https://acme.atlassian.net"),
        ("https://acme.atlassian.net/jira/software/c/projects/SHOP/boards/1", "https://acme.atlassian.net"),
        ("https://acme.atlassian.net/jira/core/projects/SHOP/list", "https://acme.atlassian.net"),
        ("https://tools.example:8443/jira/projects/SHOP/summary", "https://tools.example:8443/jira"),
    ],
)
def test_every_spelling_of_a_project_has_one_address(url, root):
    assert JiraIssues(TrackerSettings(url=url)).address == f"{root}/browse/SHOP"


def test_an_address_without_a_project_says_what_to_write():
    with pytest.raises(ConfigError, match="/browse/KEY"):
        JiraIssues(TrackerSettings(url="https://acme.atlassian.net"))


def test_references_come_in_the_forms_that_people_paste():
    tracker = JiraIssues(TrackerSettings(url="https://jira.example/browse/SHOP"))
    pasted = ["7", "#7", "shop-7", "https://jira.example/projects/SHOP/boards/1?selectedIssue=SHOP-7&x=1"]
    assert {tracker.ticket_id(each) for each in pasted} == {"SHOP-7"}
    assert {tracker.ticket_id(each) for each in ("PAY-7", "SHOPS-7", "https://jira.example/browse/PAY-7")} == {None}


async def test_restricted_and_internal_comments_are_not_read_and_ours_keep_their_mark(rig, fake):
    (id,) = await filed(rig, Kind.BUG)

    def note(is_internal):
        if fake.cloud:
            return {"jsdPublic": not is_internal}
        return {"properties": [{"key": "sd.public.comment", "value": {"internal": is_internal}}]}

    role = {"visibility": {"type": "role", "value": "Administrators"}}
    for text, fields in {"Plain": {}, "Public": note(False), "Internal": note(True), "Restricted": role}.items():
        await rig.comment_as("dana", id, text)
        fake.issues[id]["comments"][-1] |= fields
    await rig.tracker.comment(id, "Ours", MARK)
    fake.issues[id]["comments"][-1] |= role
    assert [comment.body.strip() for comment in await rig.tracker.comments(id)] == ["Plain", "Public", ""]
    assert (await rig.tracker.comments(id))[-1].mark == MARK


async def test_cloud_without_an_email_names_its_variable(rig):
    cloud = rig.connect(url="https://acme.atlassian.net/browse/SHOP", api_url=rig.fake.url, email=None)
    with pytest.raises(ConfigError, match="JIRA_EMAIL"):
        await cloud.search(Query())


async def test_credentials_come_from_the_environment_and_never_from_netrc(rig, fake, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("JIRA_TOKEN", fake.token)
    monkeypatch.setenv("JIRA_EMAIL", fake.email)
    assert await rig.connect(token=None, email=None if fake.cloud else "").search(Query()) == []


async def test_a_search_with_an_expired_token_is_an_error_and_never_no_tickets(rig):
    with pytest.raises(Refused, match="did not accept its token"):
        await rig.connect(token="an-expired-token").search(Query())


async def test_a_sign_in_page_or_a_redirect_is_named(rig, fake):
    rig.fail("create", 302, headers={"Location": "/login"})
    with pytest.raises(Refused, match="sign-in"):
        await rig.tracker.create(DRAFT, MARK)
    fake.behind_sign_in = True
    with pytest.raises(Refused, match="sign-in"):
        await rig.tracker.search(Query())
    assert not await rig.tracker.is_public()


async def test_every_required_field_is_named_with_the_fix(rig, fake):
    fake.required = {"components": "Component/s", "customfield_7": "Team"}
    named = r"`components`: Component/s is required; `customfield_7`: Team .*tracker\.fields.*Nothing was filed"
    with pytest.raises(Refused, match=named):
        await rig.tracker.create(DRAFT, MARK)
    await rig.connect(fields={"components": [{"name": "Web"}], "customfield_7": "A"}).create(DRAFT, MARK)
    assert [issue["fields"]["components"] for issue in fake.issues.values()] == [[{"name": "Web"}]]


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        (["Sub-task", "Task", "Story", "Bug", "Epic"], ["Bug", "Story", "Epic", "Task"]),
        (["Task", "Epic", "Sub-task"], ["Task", "Task", "Epic", "Task"]),
        (["Sub-task", "Task"], ["Task"] * 4),
    ],
)
async def test_the_defaults_work_on_every_stock_project(rig, fake, types, expected):
    fake.types = types
    _, phase, epic, _ = await filed(rig, *Kind)
    assert [issue["fields"]["issuetype"]["name"] for issue in fake.issues.values()] == expected
    await rig.tracker.link(phase, parent=epic)
    assert await rig.tracker.linked(epic) == [phase]


async def test_a_chosen_type_is_filed(rig, fake):
    await rig.connect(issue_types={"task": "story"}).create(DRAFT, MARK)
    assert fake.issues["SHOP-1"]["fields"]["issuetype"]["name"] == "Story"


async def test_an_unknown_type_or_status_is_refused_with_the_known_ones(rig):
    with pytest.raises(Refused, match=r"'Chore'.*issue_types\.task.*Task, Story"):
        await rig.connect(issue_types={"task": "Chore"}).create(DRAFT, MARK)
    with pytest.raises(Refused, match=r"'To Do' to 'Parked'.*In Progress"):
        await rig.tracker.set_status(*await filed(rig, Kind.TASK), "Parked")


async def test_a_dropped_parent_link_is_named(rig, fake):
    epic, phase = await filed(rig, Kind.EPIC, Kind.PHASE)
    fake.dropped = {"parent", EPIC_LINK}
    with pytest.raises(Refused, match=f"{phase} could not be given the parent {epic}.*dropped"):
        await rig.tracker.link(phase, parent=epic)


async def test_the_required_ticket_is_the_blocker(rig, fake):
    first, second = await filed(rig, Kind.PHASE, Kind.PHASE)
    await rig.tracker.link(second, requires=[first])
    assert fake.links == [(first, "Blocks", second)]


async def test_a_ticket_that_was_filed_but_cannot_be_read_is_not_reported_as_refused(rig):
    rig.fail("read", 404)
    with pytest.raises(Unclear, match="filed SHOP-1"):
        await rig.tracker.create(DRAFT, MARK)


async def test_closing_means_done_and_not_cancelled(rig, fake):
    await rig.tracker.close(*await filed(rig, Kind.TASK))
    fields = fake.issues["SHOP-1"]["fields"]
    assert (fields["status"]["name"], fields["resolution"]) == ("Done", {"id": "2"})


async def test_another_projects_ticket_is_out_of_reach_also_by_its_old_key(rig, fake):
    fake.moved = {await rig.file_as("dana", "T", "B"): "PAY-3"}
    for call, id in ((rig.tracker.read, "SHOP-1"), (rig.tracker.read, "PAY-3"), (rig.tracker.comments, "PAY-3")):
        with pytest.raises(NotFound, match="PAY-3"):
            await call(id)


async def test_words_that_jira_does_not_index_do_not_empty_a_search(rig):
    made = await rig.tracker.create(DRAFT, MARK)
    assert await rig.tracker.search(Query("The coupon is lost!")) == [made]


async def test_a_long_history_is_read_back_to_what_the_ticket_was_made_with(rig, fake):
    id = fake.file("sam", {"summary": "T", "description": None, "labels": ["phase"], "assignee": fake.person("bot")})
    for n in range(105):
        fake.set_labels("dana", id, [f"label-{n}"])
    fake.set_assignee("dana", id, "dana")
    changes = [(change.action, change.value, change.actor.id) for change in await rig.tracker.changes(id)]
    assert changes[:2] == [(Action.LABELLED, "phase", "sam"), (Action.ASSIGNED, "bot", "sam")]
    assert len(changes) == 108 and changes[-1] == (Action.ASSIGNED, "dana", "dana")


async def test_a_name_that_only_begins_a_writers_name_cannot_write(rig):
    assert not await rig.tracker.can_write("dan")


def test_a_label_with_a_space_is_refused_beforehand(rig):
    with pytest.raises(Refused, match="'needs info'"):
        rig.tracker.check(NewTicket("T", "B", ("needs info",)))


async def test_a_ticket_is_closed_in_the_status_that_is_named(rig, fake):
    await rig.tracker.close(*await filed(rig, Kind.TASK), "Cancelled")
    assert fake.issues["SHOP-1"]["fields"]["status"]["name"] == "Cancelled"


async def test_on_a_service_desk_our_comments_are_internal_and_still_read_by_us(rig, fake):
    fake.project_type = "service_desk"
    (id,) = await filed(rig, Kind.BUG)
    internal = {"key": "sd.public.comment", "value": {"internal": True}}
    comment = await rig.tracker.comment(id, "Working", MARK)
    assert internal in fake.issues[id]["comments"][0]["properties"]
    await rig.tracker.edit_comment(id, comment, "Done", MARK)
    assert internal in fake.issues[id]["comments"][0]["properties"]
    assert [(each.body.strip(), each.mark) for each in await rig.tracker.comments(id)] == [("Done", MARK)]


def holding(fake, name):
    if not fake.cloud:
        return f"See [^{name}]"
    attrs = {"type": "file", "id": "6e7c7f2c", "collection": ""} | ({"alt": name} if name else {})
    single = {"type": "mediaGroup", "content": [{"type": "media", "attrs": attrs}]}
    return {"type": "doc", "version": 1, "content": [single]}


@pytest.mark.parametrize("is_named", [True, False])
async def test_the_file_of_a_restricted_comment_is_withheld(rig, fake, is_named):
    (id,) = await filed(rig, Kind.BUG)
    for name in ("open.png", "salaries.csv"):
        fake.attach(id, name, b"x")
    fake.comment("dana", id, holding(fake, "open.png"))
    fake.comment("dana", id, holding(fake, "salaries.csv" if is_named or not fake.cloud else None))
    assert len(await rig.tracker.attachments(id)) == 2
    fake.issues[id]["comments"][-1]["visibility"] = {"type": "role", "value": "Administrators"}
    assert [file.name for file in await rig.tracker.attachments(id)] == ["open.png"]


async def test_a_field_goes_only_to_the_types_whose_screen_has_it(rig, fake):
    fake.required, fake.only_on = {"customfield_7": "Severity"}, {"customfield_7": "Bug"}
    tracker = rig.connect(fields={"customfield_7": "High"})
    await tracker.probe()
    for kind in (Kind.BUG, Kind.TASK):
        await tracker.create(NewTicket("T", "B", (), kind), MARK)
    assert [issue["fields"].get("customfield_7") for issue in fake.issues.values()] == ["High", None]


@pytest.mark.parametrize(
    ("fields", "off_create", "said"),
    [
        ({"componets": []}, set(), "`componets` is on none"),
        ({"security": {"id": "1"}}, set(), "Task has no `security`"),
        ({}, {"description"}, "Task has no `description`"),
    ],
)
async def test_nothing_is_filed_on_a_screen_that_would_lose_something(rig, fake, fields, off_create, said):
    fake.required, fake.only_on, fake.off_create = {"security": "Level"}, {"security": "Bug"}, off_create
    with pytest.raises(Refused, match=said):
        await rig.connect(fields=fields).create(DRAFT, MARK)
    assert not fake.issues


async def test_labels_that_no_screen_takes_are_added_later_or_named(rig, fake):
    draft = NewTicket("T", "B", ("phase",))
    fake.off_create = {"labels"}
    assert (await rig.tracker.create(draft, MARK)).labels == ("phase",)
    fake.off_edit = {"labels"}
    (comment,) = await rig.tracker.comments((await rig.tracker.create(draft, MARK)).id)
    assert "lacks its labels (`phase`)" in comment.body


async def test_types_are_found_in_another_language(rig, fake):
    fake.translations = {"Bug": "バグ", "Story": "ストーリー", "Epic": "エピック", "Task": "タスク"}
    names = list(fake.translations.values())
    tracker = rig.connect(issue_types={} if fake.cloud else dict(zip(Kind, names, strict=True)))
    _, phase, epic, _ = [(await tracker.create(NewTicket("T", "B", (), kind), MARK)).id for kind in Kind]
    assert [issue["fields"]["issuetype"]["name"] for issue in fake.issues.values()] == names
    await tracker.link(phase, parent=epic)
    assert (await tracker.linked(epic), fake.links) == ([phase], [])


async def test_a_token_with_scopes_goes_through_the_gateway_and_strangers_to_the_site(monkeypatch):
    async with FakeJira(cloud=True) as fake:
        monkeypatch.setattr("trackers.jira.api.GATEWAY", f"{fake.url}/gateway")
        fake.is_token_scoped = fake.public = True
        tracker = JiraRig(fake).tracker
        ticket = await tracker.create(DRAFT, MARK)
        fake.attach(ticket.id, "log.txt", b"words")
        assert ticket.url == f"{fake.url}/browse/SHOP-1"
        assert await tracker.download(*await tracker.attachments(ticket.id)) == b"words"
        assert await tracker.is_public()


async def test_the_probe_names_each_permission_that_is_lacking(rig, fake):
    fake.denied = {"ADD_COMMENTS", "TRANSITION_ISSUES"}
    with pytest.raises(Refused, match="lacks Transition Issues, Add Comments in SHOP"):
        await rig.tracker.probe()
