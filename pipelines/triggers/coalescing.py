"""A coalesced job reads a service afresh. However often it is enqueued while it waits its turn, it reads once.

DBOS's deduplication would drop a request that arrives during a reading, and its debouncer cannot join the transaction
that stores the request. So every request is enqueued, and a reading cancels those that it is about to answer.
"""

from collections.abc import Awaitable, Callable

from core.store.queue.job import Job, JobName, Progress
from core.store.queue.worker import Worker


def coalesced_job(worker: Worker, name: JobName, read: Callable[[str], Awaitable[None]]) -> Job:
    async def work(key: str) -> Progress:
        await worker.cancel_waiting(name, key)
        await read(key)
        yield

    return Job(name, work)
