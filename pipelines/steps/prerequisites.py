"""Whether the phases that a slice requires are merged."""

import re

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
    """A line for each prerequisite that is not merged, saying where it stands."""
    spec = run.spec
    if spec is None or run.state.ticket.waived or not spec.prerequisites:
        return []
    sources = [await _merged_work(run, repo) for repo in run.project.repos.values()]
    open_phases = [phase for phase in spec.prerequisites if not any(_is_done(phase, source) for source in sources)]
    if not all(map(run.state.ticket.prerequisites.get, open_phases)):
        filed = {spec.phase: ticket.id for ticket, spec in reversed(await ticket_fields.phases(run.project.tracker))}
        run.state.ticket.prerequisites = {phase: filed.get(phase) for phase in open_phases}
    standings = {phase: await _standing(run, run.state.ticket.prerequisites[phase]) for phase in open_phases}
    return [f"{code(phase)}: {standing}" for phase, standing in standings.items() if standing]


async def _merged_work(run: RunContext, repo: Repo) -> Source:
    """Return the base branch or, where a run's own work is what is checked out, that run's target."""
    latest, name = await repo.mirror.latest(), repo.mirror.base_branch
    if repo.mirror.is_local:
        mentions = RunRow.state.contains(latest.commit) | RunRow.state.contains(f'"branch":"{name}"')
        for state in map(state_of, await run.db.all(runs_of(run.project).where(mentions))):
            if (
                state.work.delivery.pull
                and state.work.repo == repo.name
                and (state.work.branch.name == name or state.work.branch.tip == latest.commit)
            ):
                return await target.source_of(repo, state)
    return latest


def _is_done(phase: str, source: Source) -> bool:
    name = re.compile(rf"{re.escape(DONE_FOLDER)}/{re.escape(phase)}(-.*)?\.ya?ml")
    # The name of p0131c-pre's file begins like that of p0131c's, so an id inside the file decides.
    ids = (
        re.findall(r"(?m)^phase: *['\"]?([\w-]+)", source.text_or_empty(path))
        for path in filter(name.fullmatch, source.entries)
    )
    return any(id in ([], [phase]) for id in ids)


async def _standing(run: RunContext, id: str | None) -> str | None:
    """None once it is merged."""
    if id is None:
        return "no ticket and no `phases/done` file has this id"
    row = await run.db.first(runs_of(run.project, id))
    state = state_of(row) if row else None
    if state and state.work.delivery.pull and (repo := run.project.repos.get(state.work.repo)):
        pull = await target.pull_of(repo, state)
        if (pull and pull.state is PullState.MERGED) or await target.holds(repo, state, state.work.branch.tip):
            return None
        if pull is None or pull.state is PullState.CLOSED:
            return f"the work on {link(ticket_fields.reference(id), state.ticket.url)} was closed without being merged"
    if state and row and (row.status in LIVE or state.work.delivery.pull):
        return f"{link(ticket_fields.reference(id), state.ticket.url)} is not merged yet"
    ticket = await run.project.tracker.read(id)
    if ticket.is_open:
        return f"{link(ticket_fields.reference(id), ticket.url)} is not merged yet, and no run is working on it"
    return f"{link(ticket_fields.reference(id), ticket.url)} was closed with no merge I can see"
