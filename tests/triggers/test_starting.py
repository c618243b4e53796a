"""What starts and cancels a run. A ticket with only a title makes a run that stops at once to ask."""

import asyncio
from datetime import timedelta

import pytest

from core.store.outbox import Outbox
from core.store.tables import RunRow
from pipelines.project import Project
from pipelines.runs.queries import state_of
from pipelines.triggers.polling import Polling
from tests.support import eventually
from tests.triggers.conftest import SECRET
from trackers.local import LocalTracker
from trackers.tracker import Kind, NewTicket
from trackers.writing import file_once

POLLING = {"webhook_secret": None, "poll_seconds": 3600}


async def test_only_a_writers_known_label_or_assignment_starts_a_run(desk):
    await desk.serve(bot_user="Bot")
    phase, bug = await desk.file(labels=["Phase"]), await desk.file(labels=["bug"])
    assigned, for_dana, by_sam = [await desk.file(labels=["feature"]) for _ in range(3)]
    await desk.rig.assign_as("dana", assigned, "bot")
    await desk.rig.assign_as("dana", for_dana, "dana")
    await desk.rig.assign_as("sam", by_sam, "bot")
    await desk.rig.label_as("sam", by_sam, "bug")
    await desk.poll()
    runs = {row.ticket: state_of(row).request.pipeline for row in await desk.runs()}
    assert runs == {phase: "phase-execution", bug: "fix-bug", assigned: "add-feature"}


async def test_with_approvers_only_they_start_and_steer(desk):
    await desk.serve(approvers=["gitlab:sam"])
    by_writer = await desk.start()
    await desk.rig.label_as("sam", id := await desk.file(), "bug")
    await desk.hook(id)
    await desk.say(id, "stop", by="dana")
    assert await desk.waits() == [(id, "answer")] and await desk.notices(by_writer) == []
    await desk.say(id, "stop", by="sam")
    assert await desk.waits() == [(id, "cancelled")]


async def test_a_webhook_needs_the_secret_and_this_repository(desk):
    await desk.serve()
    id = await desk.file(labels=["bug"])
    assert await desk.deliver(await desk.rig.webhook(id, "wrong")) == 401
    assert await desk.deliver(await desk.rig.webhook(id, SECRET, elsewhere=True)) == 202
    await desk.world.settled()
    assert await desk.runs() == []


@pytest.mark.parametrize("providers", [("github",), ("gitlab",), ("gitea",), ("azure_devops",), ("jira", "gitlab")])
async def test_a_webhook_is_acknowledged_while_the_tracker_answers_nothing(desk, providers):
    await desk.serve(*providers)
    delivery = await desk.rig.webhook(await desk.file(), SECRET)
    silences = [desk.fake.fail(method, "", None, times=99) for method in ("GET", "POST")]
    assert await desk.deliver(delivery) == 202
    await silences[0].reached.wait()
    for silence in silences:
        silence.release.set()
    await desk.world.settled()


async def test_polling_alone_serves_no_webhook_and_runs_by_its_own_clock(desk):
    await desk.serve(webhook_secret=None, poll_seconds=0.1)
    id = await desk.file(labels=["bug"])
    assert await desk.deliver(await desk.rig.webhook(id, SECRET)) == 404
    assert [row.ticket for row in await eventually(desk.runs)] == [id]


async def test_webhooks_and_polls_together_make_one_run_and_no_run_again(desk):
    await desk.serve(poll_seconds=3600)
    id = await desk.file(labels=["bug", "phase"])
    await asyncio.gather(desk.hook(id), desk.poll(), desk.hook(id))
    await desk.say(id, "cancel")
    await asyncio.gather(desk.hook(id), desk.poll())
    assert await desk.waits() == [(id, "cancelled")]

    await desk.rig.tracker.label(id, remove=["bug"])
    await desk.rig.label_as("dana", id, "bug")
    await desk.poll()
    assert await desk.waits() == [(id, "cancelled"), (id, "answer")]


async def test_a_label_during_a_run_starts_no_other_even_if_it_is_seen_late(desk, world):
    await desk.serve(pipeline_from_label={"bug": "fix-bug", "feature": "add-feature"})
    await desk.rig.label_as("dana", id := await desk.start(), "feature")
    await desk.hook(id)
    await desk.rig.label_as("dana", id, "phase")
    async with world.app.db.transaction() as tx:
        row = await tx.get_one(RunRow, 1)
        await world.app.runs.cancel(tx, row.id, "Stopped in the thread.")
    await world.settled()
    await desk.hook(id)
    assert await desk.waits() == [(id, "cancelled")]


@pytest.mark.parametrize("hours", [-3, 3])
async def test_the_backlog_stays_and_new_work_is_seen_whatever_the_trackers_clock_says(desk, hours):
    await desk.on(**POLLING)
    desk.fake.clock_error = timedelta(hours=hours)
    old = await desk.file(labels=["bug"])
    new = await desk.file()
    await desk.rig.comment_as("dana", new, "stop")
    await desk.world.serve()
    await desk.rig.comment_as("dana", old, "Still happens")
    await desk.poll()
    assert await desk.runs() == []

    await desk.rig.label_as("dana", new, "bug")
    await desk.poll()
    await desk.poll()
    assert await desk.waits() == [(new, "answer")]
    await desk.rig.comment_as("dana", new, "stop")
    await desk.poll()
    assert await desk.waits() == [(new, "cancelled")]


async def test_a_change_in_the_same_second_as_the_last_is_not_missed(desk):
    await desk.serve("github", **POLLING)
    id = await desk.file()
    listing = desk.fake.hold("GET", "/issues$", after=True)
    poll = asyncio.create_task(desk.poll())
    await listing.reached.wait()
    listing.release.set()
    await asyncio.sleep(0.3)
    stamp = desk.fake.issues[1]["updated_at"]
    await desk.rig.label_as("dana", id, "bug")
    desk.fake.issues[1]["updated_at"] = stamp
    await poll
    assert await desk.waits() == [(id, "answer")]


async def test_a_webhook_missed_while_the_server_was_down_is_made_up_for(desk, world):
    await desk.on()
    async with world.serving():
        await desk.poll()
    id = await desk.file(labels=["bug"])
    await world.serve()
    assert [row.ticket for row in await eventually(desk.runs)] == [id]


async def test_triggers_that_another_server_turned_off_do_not_start_the_backlog(desk, world):
    await desk.on()
    id = await desk.file(labels=["bug"])
    app = await world.serve()
    off = app.project.settings.model_copy(update={"webhook_secret": None})
    await Polling(app.worker, {"shop": Project("shop", off, app.db, app.project.index)}).switch_on()
    await desk.poll()
    await desk.hook(id)
    assert await desk.runs() == []


async def test_a_failed_poll_loses_nothing(desk):
    await desk.serve(**POLLING)
    id = await desk.file(labels=["bug"])
    outage = desk.rig.fail("search", 500, times=99)
    await desk.poll()
    assert await desk.runs() == []
    outage.times = 0
    await desk.poll()
    assert await desk.waits() == [(id, "answer")]


async def test_a_phase_that_we_filed_starts_though_the_token_is_no_approver_and_its_epic_is_not_coded(desk, world):
    await desk.serve(approvers=["gitlab:dana"])
    outbox, tracker = Outbox(world.app.db, "test"), desk.rig.tracker
    epic = await file_once(outbox, "epic", tracker, NewTicket("Epic", "Words", ("epic",), Kind.EPIC))
    await desk.rig.label_as("dana", epic.id, "bug")
    await desk.hook(epic.id)
    assert "has no open ticket that names it" in (await desk.notices(epic.id))[0]
    filed = await file_once(outbox, "slice", tracker, NewTicket("Slice", f"Parent: #{epic.id}", ("phase",), Kind.PHASE))
    await desk.poll()
    assert await desk.waits() == [(filed.id, "answer")]


async def test_closing_cancels_and_a_closed_ticket_starts_nothing(desk):
    await desk.serve()
    id, closed = await desk.start(), await desk.file(labels=["bug"])
    await desk.rig.comment_as("dana", id, "A duplicate")
    for each in (id, closed):
        await desk.rig.tracker.close(each)
    await desk.poll()
    await desk.say(id, "redo")
    assert await desk.waits() == [(id, "cancelled")]
    assert "Its ticket was closed." in (await desk.notices(id))[-1]
    assert not desk.world.model.seen


async def test_the_local_tracker_is_polled_too(desk, world):
    world.project |= {"repos": [str(world.repo)], "poll_seconds": 3600}
    app = await world.serve()
    await LocalTracker(str(world.repo), app.db).create(NewTicket("Discounts", "", ("phase",)), None)
    await desk.poll()
    assert await desk.waits() == [("1", "answer")]
