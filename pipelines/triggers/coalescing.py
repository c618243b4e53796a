"""Jobs that read a service afresh. However often one is asked for while it waits its turn, it reads once."""

from collections.abc import Awaitable, Callable

from core.store.counters import count_of, locked_counter, next_number
from core.store.database import Database, Transaction
from core.store.queue.job import Job, Progress, Queue
from core.store.queue.worker import Worker


async def request_refresh(worker: Worker, tx: Transaction, coalesced_job: str, key: object) -> None:
    await next_number(tx, f"asked:{coalesced_job} {key}")
    await worker.enqueue(tx, coalesced_job, key)


def coalesced_job(db: Database, name: str, read: Callable[[str], Awaitable[None]]) -> Job:
    async def work(key: str) -> Progress:
        asked = await count_of(db, f"asked:{name} {key}")
        if asked > await count_of(db, f"done:{name} {key}"):
            await read(key)
            async with db.transaction() as tx:
                (await locked_counter(tx, f"done:{name} {key}")).value = asked
            yield

    return Job(name, Queue.BACKGROUND, work)
