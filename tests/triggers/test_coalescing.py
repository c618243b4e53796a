import asyncio

from core.store.database import Database
from core.store.queue.job import JobName, Queue
from core.store.queue.worker import Worker
from pipelines.triggers.coalescing import coalesced_job
from tests.support import eventually

READ = JobName("read", Queue.BACKGROUND)


async def test_requests_that_arrive_during_a_reading_get_one_more_reading():
    readings = []
    may_finish = asyncio.Event()

    async def read(key):
        readings.append(key)
        await may_finish.wait()

    async def request_three_times():
        async with db.transaction() as tx:
            for _ in range(3):
                await worker.enqueue(tx, READ, "7")

    async with Database() as db:
        worker = Worker(db, "lane", {})
        worker.take(coalesced_job(worker, READ, read))
        async with worker.working():
            await request_three_times()
            await eventually(lambda: readings)
            await request_three_times()
            may_finish.set()
            await worker.until_idle()

    assert readings == ["7", "7"]
