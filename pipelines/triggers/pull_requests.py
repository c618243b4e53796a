"""Follows a run's pull request: review comments and red CI send it back to work, and a merge settles it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from sqlalchemy import select, update

from core.errors import Refused
from core.markdown import clip
from core.store.cursors import locked_cursor
from core.store.database import Transaction
from core.store.dedupe import is_handled, mark_handled
from core.store.queue.job import JobName, Queue
from core.store.queue.worker import Worker
from core.store.tables import RunRow
from core.templates import wrap_untrusted
from pipelines.project import Project, Repo
from pipelines.reporting.ticket_comments import report_merge
from pipelines.runs import target
from pipelines.runs.outcomes import Outcome
from pipelines.runs.queries import project_of, runs_of, state_of
from pipelines.runs.service import Runs
from pipelines.runs.status import AWAITING_PERSON, LIVE, RunStatus
from pipelines.triggers.coalescing import coalesced_job
from pipelines.triggers.comments import process_review_comments
from trackers.code_host import PullRequest, PullState
from trackers.writing import comment_once

PULL_JOB = JobName("read-pull-request", Queue.BACKGROUND)


async def refresh_pull(worker: Worker, tx: Transaction, project: Project, repo: str, pulls: Sequence[str]) -> None:
    if not pulls:
        return
    unsettled = runs_of(project).where(RunRow.status != RunStatus.CLOSED)
    for row in (await tx.scalars(unsettled)).all():
        work = state_of(row).work
        if work.repo == repo and work.delivery.pull and work.delivery.pull.id in pulls:
            await worker.enqueue(tx, PULL_JOB, row.id)


async def refresh_pulls_in_turn(worker: Worker, tx: Transaction, project: Project, count: int) -> None:
    """Have a few pull requests read at each poll, so that many open ones do not use up a rate limit."""
    runs = await _in_review(tx, project)
    last = await locked_cursor(tx, f"poked:{project.name}")
    # These are read all at once, before anything new is written on them.
    old = set(await tx.scalars(select(RunRow.id).where(RunRow.is_pull_in_backlog)))
    in_turn = sorted(runs, key=lambda run: (run not in old, run <= last.position, run))
    for run in in_turn[: count + len(old & set(runs))]:
        await worker.enqueue(tx, PULL_JOB, run)
        last.position = run


async def leave_backlog(tx: Transaction, project: Project) -> None:
    """Triggers are new here: what the first reading finds on these pull requests is old, and starts nothing."""
    for run in await _in_review(tx, project):
        await tx.execute(update(RunRow).where(RunRow.id == run).values(is_pull_in_backlog=True))


async def _in_review(tx: Transaction, project: Project) -> Sequence[int]:
    waiting = runs_of(project).where(RunRow.status == RunStatus.IN_REVIEW)
    return (await tx.scalars(waiting.with_only_columns(RunRow.id))).all()


class FollowUps:
    def __init__(self, worker: Worker, projects: Mapping[str, Project]) -> None:
        self._worker = worker
        self._db = worker.db
        self._projects = projects
        self._runs = Runs(worker, projects)
        self.job = coalesced_job(worker, PULL_JOB, self._read)

    async def _read(self, key: str) -> None:
        row = await self._db.get(RunRow, int(key))
        project = project_of(row, self._projects)
        state = state_of(row)
        repo = project.repos.get(state.work.repo)
        pull = await target.pull_of(repo, state) if repo else None
        if repo is None or pull is None or pull.state is not PullState.OPEN:
            await self._settle(project, row, pull.state if pull else PullState.CLOSED)
            return
        is_old = row.is_pull_in_backlog
        await process_review_comments(self._worker, project, row, repo, pull.id, is_heeded=not is_old)
        delivery = state.work.delivery
        is_head_ours = delivery.pull is not None and delivery.pull.head == pull.head
        if is_old:
            async with self._db.transaction() as tx:
                await mark_handled(tx, f"ci:{row.id} {pull.head}")
                await tx.execute(update(RunRow).where(RunRow.id == row.id).values(is_pull_in_backlog=False))
        elif is_head_ours and delivery.delivered_as is Outcome.SUCCESS:
            await self._follow_up_ci(project, repo, row, pull)

    async def _settle(self, project: Project, row: RunRow, fate: PullState) -> None:
        pull = state_of(row).work.delivery.pull
        if pull and fate is PullState.MERGED:
            await report_merge(self._worker, project, row, pull)
        async with self._db.transaction() as tx:
            row = await tx.get_one(RunRow, row.id, with_for_update=True)
            if row.status == RunStatus.IN_REVIEW:
                await self._runs.settle(tx, row.id, fate)
            elif row.status in LIVE:
                await self._runs.cancel(tx, row.id, f"Its pull request was {fate}.")
            await self._runs.recheck_prerequisites(tx, project)

    async def _follow_up_ci(self, project: Project, repo: Repo, row: RunRow, pull: PullRequest) -> None:
        """Start one follow-up for each red commit of ours, up to the limit."""
        limit = project.settings.ci_follow_ups
        handled = f"ci:{row.id} {pull.head}"
        if not limit or await is_handled(self._db, handled):
            return
        failed = await repo.host.failed_checks(pull)
        if not failed:
            return
        report = clip("\n".join(f"- {check.name}: {clip(check.summary, 3000) or 'failed'}" for check in failed), 10_000)
        text = f"The pull request's CI is red. Fix it if your change is the cause.\n\n{wrap_untrusted(report, 'ci')}"
        is_spent = row.ci_follow_ups >= limit
        if is_spent:
            notice = f"CI is red, and run {row.id} has reached `ci_follow_ups` ({limit}). Say what to change."
            await comment_once(self._worker.outbox, f"ci:{row.id} limit", repo.host, pull.id, notice)
        async with self._db.transaction() as tx:
            row = await tx.get_one(RunRow, row.id, with_for_update=True)
            if row.status in AWAITING_PERSON:
                return  # that question is for a person
            if await mark_handled(tx, handled) and not is_spent:
                row.ci_follow_ups += 1
                with suppress(Refused):  # a later run has the ticket
                    await self._runs.notify(tx, row.id, text)
