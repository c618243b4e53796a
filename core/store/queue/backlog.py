"""Questions about DBOS's own tables that its API could answer only by loading every row."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import column, delete, func, literal_column, select, table

from core.store.database import Database, lock
from core.store.queue.job import Queue
from core.store.tables import WorkerRow

APPLICATION = "threadsmith"
# Written out, since SQLite uses DBOS's partial indexes only for this very text.
_IN_FLIGHT = column("status").in_([literal_column("'ENQUEUED'"), literal_column("'PENDING'")])


@dataclass(frozen=True)
class Depth:
    waiting: int = 0
    working: int = 0
    put_off: int = 0


def queue_name(queue: Queue, lane: str) -> str:
    return f"{queue}:{lane}"


class Backlog:
    def __init__(self, db: Database, lane: str) -> None:
        self._db, self._lane = db, lane
        schema = None if db.is_sqlite else "dbos"
        columns = ("workflow_uuid", "status", "queue_name", "queue_partition_key", "executor_id")
        self._work = table("workflow_status", *map(column, columns), schema=schema).c
        self._queues = table("queues", column("name"), column("application_name"), schema=schema)

    async def has_work(self, queues: Sequence[Queue] = tuple(Queue)) -> bool:
        """Queued or in progress. What is put off does not count."""
        work = self._work
        unfinished = select(work.workflow_uuid).where(work.queue_name.in_(self._names(queues)), _IN_FLIGHT)
        return await self._db.first(unfinished.limit(1)) is not None

    async def will_look_at(self, queue: Queue, partition: str) -> bool:
        """Whether work on this job and key has yet to start."""
        work = self._work
        same = work.queue_name == queue_name(queue, self._lane), work.queue_partition_key == partition
        later = select(work.workflow_uuid).where(*same, work.status.in_(("ENQUEUED", "DELAYED")))
        return await self._db.first(later.limit(1)) is not None

    async def holders(self) -> list[str]:
        """The workers, dead or alive, that have work in progress."""
        work = self._work
        held = work.queue_name.in_(self._names(tuple(Queue))), _IN_FLIGHT, work.status == "PENDING"
        return await self._db.all(select(work.executor_id).where(*held).distinct())

    async def depth(self, queue: Queue) -> Depth:
        work = self._work
        counts = select(work.status, func.count()).where(work.queue_name == queue_name(queue, self._lane))
        async with self._db.reading() as reader:
            found = dict((await reader.execute(counts.group_by(work.status))).all())
        return Depth(*(found.get(status, 0) for status in ("ENQUEUED", "PENDING", "DELAYED")))

    async def delete_unserved_queues(self) -> None:
        """Every worker lists all queues each second. A lane's next worker declares its own again; no work is lost."""
        async with self._db.transaction() as tx:
            await lock(tx, "lanes")
            served = [queue_name(queue, lane) for lane in await tx.scalars(select(WorkerRow.lane)) for queue in Queue]
            unserved = self._queues.c.application_name == APPLICATION, self._queues.c.name.not_in(served)
            await tx.execute(delete(self._queues).where(*unserved))

    def _names(self, queues: Sequence[Queue]) -> list[str]:
        return [queue_name(queue, self._lane) for queue in queues]
