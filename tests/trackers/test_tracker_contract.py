"""What every tracker does, through its real SDK. See `rigs` for how a provider joins."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from core.errors import ConfigError, NotFound, Refused, Unavailable, Unclear
from core.files import Attachment
from core.markdown import code_blocks, fenced
from tests.fakes.service import FakeService
from trackers.tracker import Action, Delivery, Kind, NewTicket, Query
from trackers.writing import filed_with

DRAFT = NewTicket("Totals ignore the coupon", "The **total** is wrong in `cart.py`.", ("bug", "checkout"), Kind.BUG)
MARK = "0123456789abcdef"
OTHER_MARK = "fedcba9876543210"
SECRET = "a-webhook-secret"
SPEC = 'phase: p0042\ngoal: "List<T> & \\"more\\" for @dana"\nsteps:\n  - id: one\n    action: |\n      /close\n'


@pytest.fixture
def rig(tracker_rig):
    return tracker_rig


@pytest.fixture
def tracker(rig):
    return rig.tracker


@pytest.fixture
async def ticket(tracker):
    return await tracker.create(DRAFT, MARK)


def a_moment_ago():
    return datetime.now(UTC) - timedelta(seconds=30)


async def found(rig, **conditions):
    await rig.settle()
    return [ticket.id for ticket in await rig.tracker.search(Query(**conditions))]


async def test_what_needs_no_request_makes_none(rig, tracker):
    tracker.check(DRAFT)
    assert tracker.ticket_id(rig.missing) == rig.missing
    assert tracker.type and tracker.address == rig.connect().address
    assert isinstance(tracker.draws_diagrams, bool)
    assert "http" in rig.lacks or rig.fake.requests == []


async def test_a_probe_files_nothing(rig, tracker):
    await tracker.probe(tries_writing=True)
    assert await found(rig, only_open=False) == []


async def test_a_created_ticket_reads_back(rig, tracker, ticket):
    read = await tracker.read(ticket.id)
    assert (read.id, read.url, read.title, read.body.strip()) == (ticket.id, ticket.url, DRAFT.title, DRAFT.body)
    assert (sorted(read.labels), read.mark, read.is_open) == (sorted(DRAFT.labels), MARK, True)
    assert read.author.id == rig.me
    assert abs(read.updated - datetime.now(UTC)) < timedelta(minutes=10)


@pytest.mark.parametrize("kind", Kind)
async def test_every_kind_keeps_its_text(tracker, kind):
    ticket = await tracker.create(replace(DRAFT, kind=kind), MARK)
    assert (await tracker.read(ticket.id)).body.strip() == DRAFT.body


async def test_a_ticket_of_someone_else_has_its_author_and_no_mark(rig, tracker):
    read = await tracker.read(await rig.file_as(rig.writer, "Größe 🛒", "Plain words"))
    assert (read.title, read.body.strip(), read.author.id, read.mark) == ("Größe 🛒", "Plain words", rig.writer, None)


async def test_a_missing_ticket_is_not_found(rig, tracker):
    with pytest.raises(NotFound):
        await tracker.read(rig.missing)


async def test_references_name_only_tickets_of_this_project(tracker, ticket):
    assert tracker.ticket_id(ticket.id) == tracker.ticket_id(ticket.url) == ticket.id
    if ticket.id.isdecimal():
        assert tracker.ticket_id(f"#{ticket.id}") == ticket.id
    for other in ("", "soon", "../1", "1/comments", "https://elsewhere.example/acme/shop/issues/1"):
        assert tracker.ticket_id(other) is None, other


@pytest.mark.parametrize("draft", [replace(DRAFT, title="word " * 400), replace(DRAFT, body="word " * 500_000)])
async def test_a_draft_past_a_limit_is_refused_with_the_limit_named(rig, tracker, draft):
    rig.needs("limits")
    with pytest.raises(Refused, match=r"\d{3}"):
        tracker.check(draft)


async def test_update_replaces_the_text_and_keeps_the_mark_and_labels(tracker, ticket):
    await tracker.update(ticket.id, NewTicket("New title", "New body", kind=DRAFT.kind))
    read = await tracker.read(ticket.id)
    assert (read.title, read.body.strip(), read.mark) == ("New title", "New body", MARK)
    assert sorted(read.labels) == sorted(DRAFT.labels)


async def test_a_spec_still_reads_after_a_save_in_the_web_editor(rig, tracker):
    rig.needs("editor")
    ticket = await tracker.create(
        NewTicket("A phase", f"Before\n\n{fenced(SPEC, 'yaml')}\n\nAfter", (), Kind.PHASE), MARK
    )
    await rig.resave(ticket.id)
    read = await tracker.read(ticket.id)
    assert [block.code for block in code_blocks(read.body)] == [SPEC]
    assert read.mark == MARK


async def test_our_text_does_nothing_and_keeps_its_words(tracker, ticket):
    await tracker.comment(ticket.id, "Ask @dana about `List<T>`\n\n/close", MARK)
    (comment,) = await tracker.comments(ticket.id)
    assert all(words in comment.body for words in ("dana", "`List<T>`", "close"))
    assert (await tracker.read(ticket.id)).is_open


async def test_a_ticket_is_found_by_its_mark_even_when_closed(tracker, ticket):
    await tracker.create(DRAFT, OTHER_MARK)
    await tracker.close(ticket.id)
    assert (await filed_with(tracker, MARK, a_moment_ago())).id == ticket.id
    assert await filed_with(tracker, "00000000000000aa", a_moment_ago()) is None


async def test_a_later_copy_of_a_ticket_does_not_pass_for_it(tracker, ticket):
    await tracker.create(DRAFT, MARK)
    assert (await filed_with(tracker, MARK, a_moment_ago())).id == ticket.id


async def test_a_creation_answered_with_502_is_not_repeated_and_is_found(rig, tracker):
    rig.fail("create", 502, after=True)
    with pytest.raises(Unclear):
        await tracker.create(DRAFT, MARK)
    made = await filed_with(tracker, MARK, a_moment_ago())
    assert await found(rig) == [made.id]


async def test_a_creation_that_is_never_answered_is_found(rig, tracker):
    held = rig.fail("create", None, after=True)
    creating = asyncio.create_task(tracker.create(DRAFT, MARK))
    await held.reached.wait()
    creating.cancel()
    made = await filed_with(rig.connect(), MARK, a_moment_ago())
    held.release.set()
    assert await found(rig) == [made.id]


async def test_a_rate_limit_at_child_four_of_eight_is_waited_out(rig, tracker):
    rig.fail("create", 429, headers={"Retry-After": "0"}, skip=3, times=2)
    made = [(await tracker.create(replace(DRAFT, title=f"Slice {n}"), f"{n:016}")).id for n in range(8)]
    assert sorted(await found(rig)) == sorted(made)
    assert rig.count("create") == 10


async def test_a_rate_limit_past_the_bound_is_reported_at_once(rig, tracker):
    rig.fail("create", 429, headers={"Retry-After": "3600"})
    with pytest.raises(Unavailable, match="rate limit") as raised:
        await tracker.create(DRAFT, MARK)
    assert not isinstance(raised.value, Unclear)
    assert rig.count("create") == 1


async def test_a_read_outlasts_a_short_outage(rig, tracker, ticket):
    rig.fail("read", 503, times=2)
    assert (await tracker.read(ticket.id)).title == DRAFT.title


async def test_a_wrong_token_is_refused_and_not_shown(rig, ticket):
    rig.needs("http")
    with pytest.raises(Refused, match=r"(?i)token") as raised:
        await rig.connect(token="not-the-right-token").read(ticket.id)
    assert "not-the-right-token" not in str(raised.value)


async def test_the_token_comes_from_its_variable_which_is_named_when_first_needed(rig, ticket, monkeypatch):
    rig.needs("http")
    variable = f"{rig.tracker.type.upper()}_TOKEN"
    tracker = rig.connect(token=None)
    with pytest.raises(ConfigError, match=variable):
        await tracker.read(ticket.id)
    monkeypatch.setenv(variable, rig.connection()["token"])
    assert (await rig.connect(token=None).read(ticket.id)).title == DRAFT.title


async def test_a_token_with_a_line_break_is_named_and_not_shown(rig, ticket):
    rig.needs("http")
    with pytest.raises(ConfigError, match=r"^The token for [\w ]+ holds a line break or a space. Copy it again.$"):
        await rig.connect(token="half\nand half").read(ticket.id)


async def test_requests_go_to_api_url(rig, ticket):
    rig.needs("http")
    async with FakeService() as other:
        with pytest.raises(NotFound):
            await rig.connect(api_url=other.url).read(ticket.id)
        assert len(other.requests) == 1


async def test_a_redirect_is_named_and_not_followed(rig, tracker):
    rig.fail("create", 307, headers={"Location": "/elsewhere"})
    with pytest.raises(Refused, match="current address"):
        await tracker.create(DRAFT, MARK)
    assert rig.fake.count("POST", "elsewhere") == 0


async def test_search_holds_every_condition(rig, tracker):
    both = await rig.file_as(rig.writer, "Coupon is lost", "During checkout", ["bug"])
    one = await rig.file_as(rig.writer, "Coupon codes", "In the newsletter", ["feature"])
    closed = await rig.file_as(rig.writer, "Coupon at checkout", "Old", ["bug"])
    await tracker.close(closed)
    assert await found(rig, words="coupon checkout") == [both]
    assert await found(rig, label="feature") == [one]
    assert await found(rig, words="newsletter", label="bug") == []
    assert await found(rig, label="unheard-of") == []
    assert set(await found(rig, words="coupon checkout", only_open=False)) == {both, closed}
    assert set(await found(rig, updated_since=a_moment_ago())) == {both, one}
    assert await found(rig, updated_since=datetime.now(UTC) + timedelta(days=2)) == []


@pytest.mark.parametrize("words", ['zebra" OR "coupon', "zebra' OR 'a'='a", "zebra repo:acme/other \\ (["])
async def test_search_words_are_not_a_query_language(rig, ticket, words):
    assert await found(rig, words=words) == []


async def test_search_puts_the_latest_commented_first(rig):
    first, second, third = [await rig.file_as(rig.writer, f"Ticket {n}", "Words") for n in range(3)]
    await rig.comment_as(rig.writer, first, "Still happens")
    assert await found(rig) == [first, third, second]
    assert await found(rig, limit=2) == [first, third]


async def test_search_reads_every_page(rig):
    made = [await rig.file_as(rig.writer, f"Ticket {n}", "Words") for n in range(105)]
    assert sorted(await found(rig)) == sorted(made)


async def test_a_failing_search_is_an_error_and_never_no_tickets(rig, tracker, ticket):
    rig.fail("search", 500, times=99)
    for query in (Query(), Query(words="coupon")):
        with pytest.raises(Unavailable):
            await tracker.search(query)
    with pytest.raises(Unavailable):
        await filed_with(tracker, MARK, a_moment_ago())


async def test_comments_come_oldest_first_from_every_page(rig, tracker, ticket):
    for n in range(105):
        await rig.comment_as(rig.writer, ticket.id, f"Comment {n}")
    comments = await tracker.comments(ticket.id)
    assert [comment.body.strip() for comment in comments] == [f"Comment {n}" for n in range(105)]
    assert len({comment.id for comment in comments}) == 105
    assert all(comment.author.id == rig.writer and comment.created.tzinfo for comment in comments)


async def test_our_comments_are_known_by_their_mark_not_their_author(rig, tracker, ticket):
    ours = await tracker.comment(ticket.id, "Reply **try again** to restart.", OTHER_MARK)
    await rig.comment_as(rig.me, ticket.id, "try again")
    await tracker.comment(ticket.id, "From the command line", None)
    comments = await tracker.comments(ticket.id)
    assert [(comment.author.id, comment.body.strip(), comment.mark) for comment in comments] == [
        (rig.me, "Reply **try again** to restart.", OTHER_MARK),
        (rig.me, "try again", None),
        (rig.me, "From the command line", None),
    ]
    assert comments[0].id == ours


async def test_system_notes_are_not_comments(rig, tracker, ticket):
    await rig.label_as(rig.writer, ticket.id, "phase")
    await rig.assign_as(rig.writer, ticket.id, rig.me)
    await tracker.close(ticket.id)
    assert await tracker.comments(ticket.id) == []


async def test_a_comment_is_edited_in_place(tracker, ticket):
    id = await tracker.comment(ticket.id, "Planning", OTHER_MARK)
    await tracker.edit_comment(ticket.id, id, "Coding", OTHER_MARK)
    assert [(c.id, c.body.strip(), c.mark) for c in await tracker.comments(ticket.id)] == [(id, "Coding", OTHER_MARK)]


async def test_a_comment_answered_with_502_is_not_repeated(rig, tracker, ticket):
    rig.fail("comment", 502, after=True)
    with pytest.raises(Unclear):
        await tracker.comment(ticket.id, "Filed", OTHER_MARK)
    assert [comment.mark for comment in await tracker.comments(ticket.id)] == [OTHER_MARK]


async def test_a_comment_past_the_limit_is_cut_and_says_so(rig, tracker, ticket):
    rig.needs("limits")
    await tracker.comment(ticket.id, "Output\n\n" + fenced(("x" * 999 + "\n") * 1100), OTHER_MARK)
    (comment,) = await tracker.comments(ticket.id)
    assert comment.body.startswith("Output") and "cut" in comment.body[-200:].lower()
    assert comment.mark == OTHER_MARK


async def test_labels_change_one_by_one(tracker, ticket):
    await tracker.label(ticket.id, add=["phase", "checkout"], remove=["bug", "never-there"])
    read = await tracker.read(ticket.id)
    assert (sorted(read.labels), read.mark) == (["checkout", "phase"], MARK)


async def test_assign(rig, tracker, ticket):
    await tracker.assign(ticket.id, rig.writer)
    assert (await tracker.read(ticket.id)).assignees == (rig.writer,)


async def test_assigning_an_unknown_user_is_refused(rig, tracker, ticket):
    rig.needs("people")
    with pytest.raises(Refused):
        await tracker.assign(ticket.id, "nobody-at-all")


async def test_a_status_replaces_the_last_and_is_safe_to_repeat(rig, tracker, ticket):
    for status in (*rig.statuses, rig.statuses[1]):
        await tracker.set_status(ticket.id, status)
        read = await tracker.read(ticket.id)
        assert (read.status, read.is_open) == (status, True)
    assert set(DRAFT.labels) <= set(read.labels)
    assert not any(rig.statuses[0] in label for label in read.labels)


async def test_closing_is_safe_to_repeat(tracker, ticket):
    await tracker.close(ticket.id)
    await tracker.close(ticket.id)
    assert not (await tracker.read(ticket.id)).is_open


async def test_links_are_seen_from_both_ends_and_safe_to_repeat(rig, tracker):
    rig.needs("links")
    kinds = (Kind.EPIC, Kind.PHASE, Kind.PHASE)
    epic, first, second = [
        (await tracker.create(NewTicket("T", "B", (), k), f"{n:016}")).id for n, k in enumerate(kinds)
    ]
    assert await tracker.linked(second) == []
    for _ in range(2):
        await tracker.link(second, parent=epic, requires=[first])
    assert await tracker.linked(first) == [second]
    if "parents" in rig.lacks:
        assert await tracker.linked(second) == [first]
    else:
        assert sorted(await tracker.linked(second)) == sorted([epic, first])
        assert await tracker.linked(epic) == [second]


async def test_a_link_that_cannot_be_made_is_refused_by_name(rig, tracker, ticket):
    rig.needs("links")
    with pytest.raises(Refused, match=rig.missing):
        await tracker.link(ticket.id, requires=[rig.missing])


async def test_changes_say_who_labelled_and_assigned(rig, tracker):
    id = await rig.file_as(rig.stranger, "Please", "Words", ["bug"])
    await rig.label_as(rig.writer, id, "phase")
    await rig.assign_as(rig.writer, id, rig.me)
    changes = await tracker.changes(id)
    assert [(change.action, change.value, change.actor.id) for change in changes] == [
        (Action.LABELLED, "bug", rig.stranger),
        (Action.LABELLED, "phase", rig.writer),
        (Action.ASSIGNED, rig.me, rig.writer),
    ]
    assert len({change.id for change in changes}) == 3 and all(change.at.tzinfo for change in changes)
    await rig.comment_as(rig.writer, id, "Go")
    assert await tracker.changes(id) == changes


async def test_a_label_put_back_is_a_new_change(rig, tracker):
    id = await rig.file_as(rig.writer, "Please", "Words", ["phase"])
    (before,) = await tracker.changes(id)
    await tracker.label(id, remove=["phase"])
    await rig.label_as(rig.writer, id, "phase")
    after = (await tracker.changes(id))[-1]
    assert after.value == "phase" and after.id != before.id


async def test_an_attachment_is_listed_and_downloaded(rig, tracker, ticket):
    rig.needs("attachments")
    files = {"screen.png": b"\x89PNG\r\n\x1a\n\x00\xff", "notes.pdf": b"%PDF-1.4"}
    assert await tracker.attachments(ticket.id) == []
    for name, content in files.items():
        await rig.attach(ticket.id, name, content)
    assert {file.name: await tracker.download(file) for file in await tracker.attachments(ticket.id)} == files
    authors = {file.author and file.author.id for file in await tracker.attachments(ticket.id)}
    # Azure does not say who attached a file; Gitea says only whose text it is on.
    assert authors == {{"azure_devops": None, "gitea": rig.me}.get(tracker.type, rig.writer)}


async def test_a_file_on_another_host_is_never_fetched(rig, tracker):
    async with FakeService() as other:
        url = f"{other.url}/user-attachments/files/1/uploads/{'a' * 32}/log.txt"
        assert await tracker.attachments(await rig.file_as(rig.writer, "Log", f"![log]({url}) and {url}")) == []
        with pytest.raises(Refused):
            await tracker.download(Attachment("log.txt", url))
        assert other.requests == []


async def test_a_writer_can_write(rig, tracker):
    assert await tracker.can_write(rig.writer)


async def test_strangers_and_unknown_people_cannot_write(rig, tracker):
    rig.needs("people")
    assert not await tracker.can_write(rig.stranger)
    assert not await tracker.can_write("nobody-at-all")


async def test_a_private_project_is_not_public(tracker):
    assert not await tracker.is_public()


async def test_a_published_project_is_public(rig):
    rig.needs("public")
    await rig.publish()
    assert await rig.connect().is_public()


async def test_a_webhook_names_its_ticket_only_in_this_project(rig, tracker, ticket):
    rig.needs("webhooks")
    assert tracker.tickets_in(await rig.webhook(ticket.id, SECRET), SECRET) == [ticket.id]
    assert tracker.tickets_in(await rig.webhook(ticket.id, SECRET, elsewhere=True), SECRET) == []


async def test_a_webhook_without_the_secret_is_refused(rig, tracker, ticket):
    rig.needs("webhooks")
    forged = await rig.webhook(ticket.id, "another-secret")
    for delivery, secret in (
        (forged, SECRET),
        (Delivery({}, {}, forged.body), SECRET),
        (await rig.webhook(ticket.id, ""), ""),
    ):
        with pytest.raises(Refused):
            tracker.tickets_in(delivery, secret)


async def test_calls_at_the_same_time_do_not_mix(tracker):
    drafts = [NewTicket(f"Ticket {n}", f"Body {n}") for n in range(8)]
    made = await asyncio.gather(*(tracker.create(draft, f"{n:016}") for n, draft in enumerate(drafts)))
    read = await asyncio.gather(*(tracker.read(ticket.id) for ticket in made))
    assert [(ticket.title, ticket.body.strip()) for ticket in read] == [(draft.title, draft.body) for draft in drafts]
