"""GitLab does not move a ticket's time for a comment that comes within a minute of its last update."""

import pytest

POLLING = {"webhook_secret": None, "poll_seconds": 3600}


async def comment_quietly(desk, id, text):
    issue = desk.fake.issues[int(id)]
    before = issue["updated_at"]
    await desk.rig.comment_as(desk.rig.writer, id, text)
    issue["updated_at"] = before


@pytest.fixture
async def waiting(desk):
    await desk.serve(**POLLING)
    id = await desk.file(labels=["bug"])
    await desk.poll()
    await desk.poll()  # which sees our own comments
    assert await desk.waits() == [(id, "answer")]
    return id


async def test_a_comment_that_leaves_the_tickets_time_alone_is_heard(desk, waiting):
    await comment_quietly(desk, waiting, "cancel")
    await desk.poll()
    assert await desk.waits() == [(waiting, "cancelled")]


async def test_a_ticket_is_read_once_more_after_the_minute_and_then_left_alone(desk, world, waiting):
    world.app.project.tracker.quiet_seconds = 0.001
    assert [ticket.id for ticket in await world.app.polling._changed(world.app.project)] == [waiting]
    await desk.poll()
    assert await world.app.polling._changed(world.app.project) == []
