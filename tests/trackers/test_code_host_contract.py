"""What every code host does, through its real SDK. See `rigs` for how a provider joins."""

from dataclasses import replace

import pytest

from core.errors import Refused, Unavailable
from trackers.code_host import PullDraft, PullState
from trackers.progress import Ci
from trackers.tracker import Delivery

BRANCH = "threadsmith/12-coupon"
MARK = "0123456789abcdef"
SECRET = "a-webhook-secret"


@pytest.fixture
def rig(code_host_rig):
    return code_host_rig


@pytest.fixture
def host(rig):
    return rig.host


@pytest.fixture
async def head(rig):
    return await rig.push(BRANCH)


@pytest.fixture
def draft(rig, head):
    return PullDraft(BRANCH, rig.base, "Apply the coupon", "The total **now** counts it.")


@pytest.fixture
async def pull(host, draft):
    return await host.open(draft)


async def test_a_permalink_names_the_commit_the_file_and_the_lines(rig, host):
    rig.needs("permalinks")
    link = host.permalink("ab" * 20, "src/my cart#1.py", 71, 93)
    assert link.startswith("http") and " " not in link and "cart#1" not in link
    assert all(part in link for part in ("ab" * 20, "cart", "71"))
    assert link != host.permalink("ab" * 20, "src/my cart#1.py", 71, 71)
    assert rig.fake.requests == []


async def test_credentials_hold_the_token_and_do_not_show_it(rig):
    rig.needs("http")
    credentials = await rig.connect(token="the-configured-token").credentials()
    assert credentials.token == "the-configured-token" and credentials.token not in repr(credentials)
    assert await rig.connect(token=None).credentials() is None


async def test_a_pull_request_is_read_by_its_id_and_found_by_the_commit_that_it_merged(rig, host, head, pull):
    assert (await host.details(pull.id)).pull == pull
    rig.needs("http")
    await rig.merge(pull.id)
    details = await host.details(await host.pull_of(head))
    assert (details.pull.id, details.pull.state, details.text.title) == (pull.id, PullState.MERGED, "Apply the coupon")
    assert details.base not in ("", head) and f"/{pull.id}/" in details.ref
    assert await host.pull_of("ab" * 20) is None


async def test_an_opened_pull_request_is_found(host, head, pull):
    assert (pull.state, pull.is_draft, pull.head) == (PullState.OPEN, False, head)
    assert await host.find(BRANCH) == pull


async def test_an_opened_pull_request_shows_its_text(rig, draft, pull):
    rig.needs("descriptions")
    assert pull.url
    shown = await rig.shown(pull.id)
    assert replace(shown, body=shown.body.strip()) == draft


async def test_find_follows_the_branch_and_only_that_branch(rig, host, pull):
    head = await rig.push(BRANCH)
    assert (await host.find(BRANCH)).head == head
    assert await host.find(BRANCH[:-1]) is None


async def test_opening_twice_gives_one_pull_request(host, draft, pull):
    assert (await host.open(draft)).id == pull.id


async def test_an_opening_answered_with_502_gives_one_pull_request(rig, host, draft):
    rig.fail("open", 502, after=True)
    pull = await host.open(draft)
    await rig.close(pull.id)
    assert (await host.find(BRANCH)).state is PullState.CLOSED


async def test_a_rate_limit_is_waited_out(rig, host, draft):
    rig.fail("open", 429, headers={"Retry-After": "0"}, times=2)
    assert (await host.open(draft)).state is PullState.OPEN


async def test_a_failing_look_up_is_an_error_and_never_no_pull_request(rig, host, pull):
    rig.fail("find", 500, times=99)
    with pytest.raises(Unavailable):
        await host.find(BRANCH)


async def test_a_branch_that_was_not_pushed_is_refused(host, draft):
    with pytest.raises(Refused):
        await host.open(replace(draft, branch="never-pushed"))


async def test_update_replaces_the_text(rig, host, draft, pull):
    rig.needs("descriptions")
    await host.update(pull.id, replace(draft, title="New title", body="New body"))
    shown = await rig.shown(pull.id)
    assert (shown.title, shown.body.strip()) == ("New title", "New body")


async def test_the_text_is_read_back_without_the_mark_of_a_draft(rig, host, draft):
    rig.needs("descriptions")
    text = await host.text((await host.open(replace(draft, is_draft=True))).id)
    assert (text.title, text.body.strip()) == (draft.title, draft.body)


async def test_an_update_can_leave_the_text_alone(rig, host, draft, pull):
    rig.needs("descriptions")
    await host.update(pull.id, replace(draft, body="New body", is_draft=True, keeps_title=True, keeps_body=True))
    shown = await rig.shown(pull.id)
    assert (shown.title, shown.body.strip(), shown.is_draft) == (draft.title, draft.body, True)


async def test_a_draft_becomes_ready_and_a_draft_again(rig, host, draft):
    rig.needs("drafts")
    pull = await host.open(replace(draft, is_draft=True))
    assert pull.is_draft
    for is_draft in (False, False, True, True):
        await host.update(pull.id, replace(draft, is_draft=is_draft))
        shown = await rig.shown(pull.id)
        assert ((await host.find(BRANCH)).is_draft, shown.is_draft, shown.title) == (is_draft, is_draft, draft.title)


async def test_a_description_at_the_limit_arrives_whole(rig, host, draft):
    rig.needs("http")
    pull = await host.open(replace(draft, body=("x" * 999 + "\n") * (host.description_limit // 1000 - 1) + "The end"))
    assert (await rig.shown(pull.id)).body.strip().endswith("The end")
    await host.update(pull.id, replace(draft, body="x" * (host.description_limit - 7) + "The end"))
    assert (await rig.shown(pull.id)).body.strip().endswith("The end")


async def test_a_long_title_never_costs_the_pull_request(rig, host, draft):
    rig.needs("descriptions")
    pull = await host.open(replace(draft, title="word " * 200, is_draft=True))
    assert (await rig.shown(pull.id)).title.startswith("word word")


async def test_a_pull_request_closes_and_pings_nothing(rig, host, draft):
    rig.needs("http")
    shown = await rig.shown((await host.open(replace(draft, title="Fixes #1", body="Closes #2, @all\n\n/merge"))).id)
    assert "Fixes #1" not in shown.title
    assert not any(live in shown.body for live in ("Closes #2", "@all", "\n/merge"))


async def test_a_reviewer_is_asked_and_an_unknown_one_is_refused(rig, host, pull):
    rig.needs("reviews")
    with pytest.raises(Refused):
        await host.ask_to_review(pull.id, "nobody-at-all")
    await host.ask_to_review(pull.id, rig.writer)
    assert await rig.reviewers(pull.id) == [rig.writer]


async def test_a_merge_is_seen_after_the_branch_is_deleted(rig, host, pull):
    await rig.merge(pull.id)
    merged = await host.find(BRANCH)
    assert (merged.id, merged.state) == (pull.id, PullState.MERGED)


async def test_a_closed_pull_request_gives_way_to_a_new_one(rig, host, draft, pull):
    rig.needs("closing")
    await rig.close(pull.id)
    assert (await host.find(BRANCH)).state is PullState.CLOSED
    again = await host.open(draft)
    assert again.id != pull.id and await host.find(BRANCH) == again


async def test_our_comments_carry_their_mark(rig, host, pull):
    rig.needs("comments")
    id = await host.comment(pull.id, "The rest of the **report**", MARK)
    assert [(c.id, c.body.strip(), c.mark) for c in await host.comments(pull.id)] == [
        (id, "The rest of the **report**", MARK)
    ]


async def test_discussion_and_line_comments_come_in_order(rig, host, pull):
    rig.needs("comments", "reviews")
    await rig.comment_as(rig.stranger, pull.id, "First")
    await rig.review_as(rig.writer, pull.id, "Second", "cart.py", 1)
    await rig.push(BRANCH)
    await rig.comment_as(rig.writer, pull.id, "Third")
    comments = await host.comments(pull.id)
    assert [(c.author.id, c.body.strip(), c.place, c.mark) for c in comments] == [
        (rig.stranger, "First", "", None),
        (rig.writer, "Second", "cart.py:1", None),
        (rig.writer, "Third", "", None),
    ]
    assert len({comment.id for comment in comments}) == 3


async def test_a_reply_joins_the_thread_of_its_line_comment(rig, host, pull):
    rig.needs("comments", "reviews")
    await rig.review_as(rig.writer, pull.id, "Why?", "cart.py", 1)
    (asked,) = await host.comments(pull.id)
    id = await host.reply(pull.id, asked.thread, "Because.", MARK)
    _, reply = await host.comments(pull.id)
    assert (reply.id, reply.body.strip(), reply.mark) == (id, "Because.", MARK)
    assert (reply.thread, reply.place) == (asked.thread, "cart.py:1")


async def test_comments_are_read_to_the_end(rig, host, pull):
    rig.needs("comments", "http")
    for n in range(105):
        await rig.comment_as(rig.writer, pull.id, f"Comment {n}")
    assert [comment.body.strip() for comment in await host.comments(pull.id)] == [f"Comment {n}" for n in range(105)]


async def test_a_check_has_failed_if_its_latest_result_on_the_tip_is_a_failure(rig, host, pull):
    assert await host.failed_checks(pull) == []
    rig.needs("checks")
    for name, state in (("lint", "failed"), ("lint", "passed"), ("test", "failed"), ("build", "pending")):
        await rig.report_check(pull, name, state)
    assert [check.name for check in await host.failed_checks(pull)] == ["test"]
    await rig.push(BRANCH)
    assert await host.failed_checks(await host.find(BRANCH)) == []


async def test_ci_is_summed_up_by_its_worst_latest_result(rig, host, pull):
    assert (await host.ci(pull), await host.verdict(pull.id)) == (None, None)
    rig.needs("checks")
    for name, state, ci in (("lint", "passed", Ci.PASSED), ("docs", "pending", Ci.RUNNING), ("a", "failed", Ci.FAILED)):
        await rig.report_check(pull, name, state)
        assert await host.ci(pull) is ci


async def test_a_stacked_pull_request_can_be_aimed_at_the_base(rig, host, pull):
    rig.needs("http")
    await rig.push("upper")
    upper = await host.open(PullDraft("upper", BRANCH, "On top", "More."))
    await host.stack(upper.id, on=pull.id)
    assert upper.base == BRANCH
    await host.retarget(upper.id, rig.base)
    assert (await host.find("upper")).base == (await rig.shown(upper.id)).base == rig.base


async def test_only_writers_can_write(rig, host):
    rig.needs("comments")
    assert await host.can_write(rig.writer)
    rig.needs("people")
    assert not await host.can_write(rig.stranger)
    assert not await host.can_write("nobody-at-all")


async def test_is_public(rig, host):
    assert await host.is_private() and not await host.is_public()
    rig.needs("public")
    await rig.publish()
    assert await rig.connect().is_public() and not await rig.connect().is_private()


async def test_a_webhook_names_its_pull_request_only_in_this_repository(rig, host, pull):
    rig.needs("webhooks")
    assert host.pulls_in(await rig.webhook(pull.id, SECRET), SECRET) == [pull.id]
    assert host.pulls_in(await rig.webhook(pull.id, SECRET, elsewhere=True), SECRET) == []


async def test_a_webhook_without_the_secret_is_refused(rig, host, pull):
    rig.needs("webhooks")
    forged = await rig.webhook(pull.id, "another-secret")
    for delivery, secret in (
        (forged, SECRET),
        (Delivery({}, {}, forged.body), SECRET),
        (await rig.webhook(pull.id, ""), ""),
    ):
        with pytest.raises(Refused):
            host.pulls_in(delivery, secret)


async def test_a_probe_passes_with_a_good_token(host):
    assert host.type == "local" or await host.probe() is None


async def test_a_pull_request_can_be_closed(host, pull):
    if host.type == "local":
        pytest.skip("a branch cannot be closed")
    await host.close(pull.id)
    assert (await host.find(BRANCH)).state is PullState.CLOSED
