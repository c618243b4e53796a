"""Triggers across a renaming of their project."""

from core.store.cursors import locked_cursor
from pipelines.triggers.polling import READ_JOB


async def restart_renamed(desk):
    desk.world.config["projects"] = {"store": desk.world.project}
    app = await desk.world.serve()
    await app.polling.tick()
    await desk.world.settled()
    return [(row.ticket, row.project) for row in await desk.runs()]


async def test_a_ticket_labelled_during_the_restart_starts(desk):
    await desk.on()
    async with desk.world.serving():
        await desk.poll()
    id = await desk.file(labels=["bug"])

    assert await restart_renamed(desk) == [(id, "store")]


async def test_a_ticket_that_was_polled_but_not_yet_read_starts(desk):
    await desk.on()
    async with desk.world.serving() as app:
        await desk.poll()
        ticket = await app.project.tracker.read(await desk.file(labels=["bug"]))
        async with app.db.transaction() as tx:
            seen = await locked_cursor(tx, f"seen:shop {app.project.tracker.address} {ticket.id}")
            seen.position = ticket.updated.timestamp()
            await app.worker.enqueue(tx, READ_JOB, f"{ticket.id} shop", delay=600)

    assert await restart_renamed(desk) == [(ticket.id, "store")]
