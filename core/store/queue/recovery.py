"""What a worker does besides its jobs: taking over from dead workers, and deleting what is finished."""

import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from dbos import DBOS, WorkflowStatus

from core.store.database import Database
from core.store.queue.backlog import Backlog
from core.store.queue.heartbeat import Heartbeat

MAX_CRASHES_IN_ONE_PLACE = 5
_KEEP_FINISHED = timedelta(minutes=1)
_BATCH = 500
log = logging.getLogger(__name__)


class Recovery:
    def __init__(
        self, db: Database, lane: str, heartbeat: Heartbeat, abandon: Callable[[str, str, str], Awaitable[None]]
    ):
        self._db, self._lane, self._presence, self._abandon = db, lane, heartbeat, abandon
        self._backlog = Backlog(db, lane)

    async def take_over(self) -> None:
        """Queue again what the lane's dead or departed workers were in the middle of."""
        holders = await self._backlog.holders()  # first: a worker has its row before it takes any work
        async with self._db.reading() as reader:
            workers = await self._presence.of_lane(reader, self._lane)
        for gone in {*holders, *workers} - {self._presence.id, *filter(workers.get, workers)}:
            if has_crashed := gone in workers:
                log.info("Taking over from worker %s, which has stopped answering.", gone)
                for workflow in await DBOS.list_workflows_async(executor_id=gone, status="PENDING"):
                    await self._count_crash(workflow, gone)
            await DBOS.recover_workflows_async([gone])
            if has_crashed:
                await self._presence.forget(gone)

    async def tidy(self) -> None:
        """Results are in our own tables, so a finished workflow is of no further use."""
        await self._presence.forget_the_long_dead()
        await self._backlog.delete_unserved_queues()
        while finished := await DBOS.list_workflows_async(
            status=["SUCCESS", "ERROR", "CANCELLED"],
            completed_before=(datetime.now(UTC) - _KEEP_FINISHED).isoformat(),
            limit=_BATCH,
            load_input=False,
            load_output=False,
        ):
            await DBOS.delete_workflows_async([each.workflow_id for each in finished])

    async def _count_crash(self, workflow: WorkflowStatus, worker: str) -> None:
        place = len(await DBOS.list_workflow_steps_async(workflow.workflow_id))
        earlier = workflow.attributes or {}
        # By name, since several workers may notice the same death.
        killed = sorted({worker, *(earlier["killed"] if earlier.get("place") == place else ())})
        if len(killed) < MAX_CRASHES_IN_ONE_PLACE or workflow.input is None:
            await DBOS.update_workflow_attributes_async(workflow.workflow_id, {"place": place, "killed": killed})
            return
        name, key = workflow.input["args"]
        await self._abandon(name, key, f"The server went down {len(killed)} times at the same point of this work.")
        await DBOS.cancel_workflow_async(workflow.workflow_id)
