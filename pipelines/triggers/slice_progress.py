"""Notes how a slice's pull request stands, for its epic's board."""

import logging

from core.errors import Refused
from core.store.database import Database
from core.store.tables import RunRow, SliceRow
from pipelines.project import Project, Repo
from pipelines.runs.queries import state_of
from pipelines.runs.service import Runs
from pipelines.stacks import requirements
from trackers.code_host import PullRequest

log = logging.getLogger(__name__)


async def note_ci_and_review(db: Database, runs: Runs, repo: Repo, row: RunRow, pull: PullRequest) -> None:
    if not await db.has(SliceRow, (row.tracker, row.ticket)):
        return
    try:
        ci = await repo.host.ci(pull)
        verdict = await repo.host.verdict(pull.id)
    except Refused as error:
        log.warning("Cannot read the CI and the reviews of pull request %s. %s", pull.id, error)
        return
    tip = state_of(row).work.branch.tip  # the board drops this result once the run has pushed again
    await _note(db, runs, row, ci=ci or "", ci_commit=tip if ci else "", review=verdict or "")


async def is_short_of_trunk(db: Database, runs: Runs, project: Project, row: RunRow, pull: PullRequest) -> bool:
    """Return whether a merged pull request has got only as far as a branch below it. Its ticket is then not done."""
    state = state_of(row)
    trunk = state.stack.trunk
    if not trunk or pull.base == trunk or row.is_ticket_closed:
        return False
    repo = project.repos[state.work.repo]
    await repo.mirror.refresh()
    tip = repo.mirror.tip(trunk)
    if tip is None or await requirements.has_work_of(repo, state, repo.mirror.at(tip)):
        return False
    await _note(db, runs, row, merged_into=pull.base)
    return True


async def _note(db: Database, runs: Runs, row: RunRow, **values: str) -> None:
    async with db.transaction() as tx:
        slice = await tx.get(SliceRow, (row.tracker, row.ticket))
        if slice is None or all(getattr(slice, name) == value for name, value in values.items()):
            return
        for name, value in values.items():
            setattr(slice, name, value)
        news = [slice.ci, slice.review, slice.merged_into and "merged into the branch below it"]
        await runs.report_pull(tx, row.id, f"Its pull request: {', '.join(filter(None, news)) or 'no result yet'}.")
