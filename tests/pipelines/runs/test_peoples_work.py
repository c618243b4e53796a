"""A run neither undoes what people did nor brings back what they removed or closed."""

import json

import pytest

from core.store.tables import RunRow
from pipelines.runs import target
from tests.fakes.model import say
from tests.pipelines.driver import BRANCH, outcome
from tests.support import commit, git
from tests.world import FIXED_CART, write
from trackers.tracker import NewTicket

FIRST_RELEASES_COMMITS = {"author": "Threadsmith <threadsmith@localhost>"}
CI = ".github/workflows/ci.yml"


async def follow_up(runs):
    runs.cast.coder += [write({"cart.py": f'"""Carts."""\n{FIXED_CART}'}), say("Done.")]
    return await runs.say("Please add a docstring.")


async def as_stored_by_the_first_release(runs):
    async with runs.app.db.transaction() as tx:
        row = await tx.get_one(RunRow, runs.id)
        state = json.loads(row.state)
        del state["work"]["branch"]["pushed_commits"], state["work"]["branch"]["target_branch"]
        row.state = json.dumps(state)


def purge_last_commit(runs):
    git(runs.remote, "update-ref", "refs/heads/trunk", "trunk~1")


@pytest.mark.parametrize("is_old", [False, True])
async def test_what_a_reviewer_amended_into_our_commit_stays(runs, is_old):
    if is_old:
        runs.world.project["commits"] = FIRST_RELEASES_COMMITS
    await runs.start()
    if is_old:
        await as_stored_by_the_first_release(runs)
    runs.push({CI: "on: push\n"}, BRANCH)
    git(runs.world.repo, "reset", "--soft", "HEAD~1")
    git(runs.world.repo, "commit", "--amend", "--no-edit")
    git(runs.world.repo, "push", "-f", str(runs.remote), f"HEAD:{BRANCH}")

    assert outcome(await follow_up(runs)) == "success"
    assert runs.pushed(CI) == "on: push\n"


async def test_a_run_of_the_first_release_learns_its_commits(runs):
    runs.world.project["commits"] = FIRST_RELEASES_COMMITS
    first = await runs.start()
    await as_stored_by_the_first_release(runs)
    state = await follow_up(runs)
    assert state.work.branch.pushed_commits == [first.work.branch.tip, runs.github.git.tip(BRANCH)]


async def test_work_is_moved_off_history_that_was_purged(runs):
    runs.push({"customers.csv": "ann\n"})
    await runs.start(headless=False)
    purge_last_commit(runs)

    assert outcome(await runs.say("approve")) == "success"
    assert git(runs.remote, "rev-parse", f"{BRANCH}~1") == runs.github.git.tip("trunk")
    assert runs.pushed("customers.csv") is None


async def test_a_branch_that_holds_purged_history_takes_no_more_commits(runs):
    runs.push({"customers.csv": "ann\n"})
    first = await runs.start()
    purge_last_commit(runs)

    assert "was rewritten" in (await follow_up(runs)).position.ending.why
    assert "was rewritten" in (await runs.start(ticket="1")).position.ending.why
    assert runs.github.git.tip(BRANCH) == first.work.branch.tip


async def test_a_closed_pull_request_ends_the_run_and_only_a_new_run_opens_another(runs):
    first = await runs.start()
    runs.pull["state"] = "closed"
    calls = len(runs.world.model.seen)

    assert outcome(await runs.say("Please add a docstring.")) == "cancelled"
    assert (len(runs.github.pulls), len(runs.world.model.seen)) == (1, calls)
    assert (await runs.start(ticket="1", headless=False)).work.branch.name == f"{BRANCH}-2"
    assert runs.github.git.tip(BRANCH) == first.work.branch.tip


async def test_a_deleted_branch_is_not_pushed_again(runs):
    await start_locally(runs)
    git(runs.world.repo, "branch", "-D", BRANCH)

    assert "was deleted" in (await follow_up(runs)).position.ending.why
    assert not git(runs.world.repo, "branch", "--list", BRANCH)


async def test_a_closed_ticket_ends_the_run_without_triggers(runs):
    await runs.start(headless=False)
    await runs.app.project.tracker.close("1")

    assert "Its ticket was closed" in (await runs.say("approve")).position.ending.why
    assert runs.github.git.tip(BRANCH) is None


async def test_an_edited_title_and_description_stay_and_the_report_is_a_comment(runs):
    await runs.start()
    edited = {"title": "Fixes #1 for @dana", "body": "Closes #1. My own words."}
    runs.pull.update(edited)

    state = await follow_up(runs)

    assert {key: runs.pull[key] for key in edited} == edited
    comments = await runs.app.project.repos["shop"].host.comments(state.work.delivery.pull.id)
    assert any("report for the latest commit" in comment.body for comment in comments)


async def test_a_description_that_nobody_edited_is_brought_up_to_date(runs):
    await runs.start()
    before = runs.pull["body"] = runs.pull["body"].replace("\n", "\r\n")
    await follow_up(runs)
    assert runs.pull["body"] != before


async def test_checking_our_branch_out_is_not_merging_it(runs):
    state = await start_locally(runs)
    folder, (repo,) = runs.world.repo, runs.app.project.repos.values()
    for checkout in ([BRANCH], ["--detach"], ["-b", "review"]):
        git(folder, "checkout", "-q", *checkout)
        assert (await target.pull_of(repo, state)).state == "open"

    git(folder, "checkout", "-q", state.work.branch.target_branch)
    commit(folder, {"other.txt": "other\n"})
    git(folder, "merge", "-q", "--no-edit", BRANCH)
    assert (await target.pull_of(repo, state)).state == "merged"


async def test_a_branch_called_fix_gives_ours_another_name(runs):
    git(runs.remote, "branch", "fix", "trunk")
    state = await runs.start()
    assert (outcome(state), state.work.branch.name) == ("success", "fix-1-add-discounts")


async def test_a_push_that_cannot_work_is_found_before_any_model_call(runs):
    runs.world.project["branch_prefix"] = "trunk/"
    assert "branch_prefix" in (await runs.start()).position.ending.why
    assert not runs.world.model.seen


async def start_locally(runs):
    runs.world.project |= {"repos": [str(runs.world.repo)], "tracker": {"type": "local"}}
    await runs.open()
    ticket = await runs.app.project.tracker.create(NewTicket("Add discounts", "A cart should take a discount."), None)
    return await runs.start(ticket=ticket.id)


async def test_the_reason_for_a_rejection_reaches_the_planner(runs):
    await runs.start(headless=False)
    assert outcome(await runs.say("reject\nKeep the old signature.")) == "rejected"
    await runs.say("retry")
    assert "Keep the old signature." in repr(runs.world.model.seen[-1])
