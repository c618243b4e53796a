"""Finds out whether the phases that a slice requires are merged."""

import re

from sqlalchemy import ColumnElement

from core.markdown import code, link
from core.store.tables import RunRow
from pipelines.project import Repo
from pipelines.reporting.run_record import DONE_FOLDER
from pipelines.runs import target
from pipelines.runs.context import RunContext
from pipelines.runs.queries import runs_of, state_of
from pipelines.runs.status import LIVE
from pipelines.specs import ticket_fields
from sandbox.source import Source
from trackers.code_host import PullState


async def unmet(run: RunContext) -> list[str]:
    """Return a line for each prerequisite that is not merged, saying where it stands."""
    spec = run.spec
    if spec is None or run.state.ticket.waived or not spec.prerequisites:
        return []
    sources = [await _merged_work(run, repo) for repo in run.project.repos.values()]
    open_phases = [phase for phase in spec.prerequisites if not any(_is_done(phase, source) for source in sources)]
    if not all(map(run.state.ticket.prerequisites.get, open_phases)):
        filed = {spec.phase: ticket.id for ticket, spec in reversed(await ticket_fields.phases(run.project.tracker))}
        run.state.ticket.prerequisites = {phase: filed.get(phase) for phase in open_phases}
    reasons = {phase: await _why_unmerged(run, run.state.ticket.prerequisites[phase]) for phase in open_phases}
    return [f"{code(phase)}: {reason}" for phase, reason in reasons.items() if reason]


async def _merged_work(run: RunContext, repo: Repo) -> Source:
    """Return the base branch or, where a run's own work is what is checked out, that run's target."""
    latest = await repo.mirror.latest()
    if not repo.mirror.is_local:
        return latest
    name = repo.mirror.base_branch
    candidates = await run.db.all(runs_of(run.project).where(may_be_on(name, latest.commit)))
    for state in map(state_of, candidates):
        work = state.work
        is_checked_out = work.branch.name == name or work.branch.tip == latest.commit
        if work.delivery.pull and work.repo == repo.name and is_checked_out:
            return await target.source_of(repo, state)
    return latest


def may_be_on(branch: str, commit: str) -> ColumnElement[bool]:
    """Select the runs whose state mentions the branch or the commit, which spares parsing all the others."""
    return RunRow.state.contains(commit) | RunRow.state.contains(f'"name":"{branch}"')


def _is_done(phase: str, source: Source) -> bool:
    name = re.compile(rf"{re.escape(DONE_FOLDER)}/{re.escape(phase)}(-.*)?\.ya?ml")
    # The name of p0131c-pre's file begins like that of p0131c's, so an id inside the file decides.
    ids = (
        re.findall(r"(?m)^phase: *['\"]?([\w-]+)", source.text_or_empty(path))
        for path in filter(name.fullmatch, source.entries)
    )
    return any(id in ([], [phase]) for id in ids)


async def _why_unmerged(run: RunContext, id: str | None) -> str | None:
    """Say where the work on a required ticket stands, or return None if it is merged."""
    if id is None:
        return "no ticket and no `phases/done` file has this id"
    row = await run.db.first(runs_of(run.project, id))
    if row:
        state = state_of(row)
        name = link(ticket_fields.reference(id), state.ticket.url)
        repo = run.project.repos.get(state.work.repo)
        if repo and state.work.delivery.pull:
            pull = await target.pull_of(repo, state)
            if (pull and pull.state is PullState.MERGED) or await target.holds(repo, state, state.work.branch.tip):
                return None
            if pull is None or pull.state is PullState.CLOSED:
                return f"the work on {name} was closed without being merged"
        if row.status in LIVE or state.work.delivery.pull:
            return f"{name} is not merged yet"
    ticket = await run.project.tracker.read(id)
    name = link(ticket_fields.reference(id), ticket.url)
    if ticket.is_open:
        return f"{name} is not merged yet, and no run is working on it"
    return f"{name} was closed with no merge I can see"
