"""Chooses the branch that a run works on: a new one, or that of an earlier run on its ticket."""

from core.store.tables import RunRow
from pipelines.conventions.branch_names import branch_slug
from pipelines.runs import branch_sync, target
from pipelines.runs.context import RunContext
from pipelines.runs.queries import runs_of, state_of
from pipelines.runs.state import Branch, RunState
from pipelines.stacks import restack
from pipelines.stacks.footing import Footing
from trackers.code_host import PullState


async def check_out(run: RunContext, footing: Footing) -> None:
    """Choose the run's branch and pin the commits that it works from. Needs a fetched mirror."""
    branch = run.state.work.branch
    mirror = run.repo.mirror
    earlier = await _earlier_runs(run)
    branch.name, branch.target_branch = await _choose(run, earlier)
    await mirror.check_push(branch.name)
    await _place_in_stack(run, footing, [each for each in earlier if each.work.branch.name == branch.name])
    branch.origin = mirror.tip(branch.name) or (await target.source_of(run.repo, run.state)).commit
    branch.tip = branch.origin
    await branch_sync.pin(run, branch.tip)
    await _take_over(run, [each.work.branch for each in earlier if each.work.branch.name == branch.name])
    await run.worktree.save_changes(await run.worktree.origin(), on=branch.origin)


async def _place_in_stack(run: RunContext, footing: Footing, earlier: list[RunState]) -> None:
    """Aim a new branch at what it requires. One that is continued keeps its place, and follows from there."""
    state = run.state
    branch = state.work.branch
    if not run.repo.mirror.tip(branch.name):
        branch.target_branch = await restack.stand_on(run, footing, branch.name)
    elif earlier and earlier[0].stack.trunk:
        state.stack = earlier[0].stack
        state.work.links = earlier[0].work.links
        branch.target_branch = earlier[0].work.branch.target_branch
        branch.landed = [*earlier[0].work.branch.landed, earlier[0].work.branch.base]
        branch.is_behind = True


async def follow_prefix(run: RunContext) -> None:
    """Rename a branch that was never pushed if `branch_prefix` has changed, as after the host refused its name."""
    branch = run.state.work.branch
    mirror = run.repo.mirror
    fresh = _fresh_name(run)
    if not run.settings.branch_prefix or branch.name.startswith(fresh) or run.state.work.delivery.pull:
        return
    await mirror.refresh()
    if mirror.tip(branch.name) is None:
        branch.name = f"{fresh}-{run.id}" if mirror.tip(fresh) else fresh


async def _earlier_runs(run: RunContext) -> list[RunState]:
    """Return the ticket's other runs in this repository that got as far as a branch, the latest first."""
    rows = await run.db.all(runs_of(run.project, run.ticket).where(RunRow.id != run.id))
    return [state for state in map(state_of, rows) if state.work.repo == run.state.work.repo and state.work.branch.base]


async def _choose(run: RunContext, earlier: list[RunState]) -> tuple[str, str]:
    """Choose the branch and its target. An earlier run's branch is continued, unless it is merged or closed."""
    mirror = run.repo.mirror
    fresh = _fresh_name(run)
    unused = run.state.model_copy(deep=True)
    unused.work.branch.name = fresh
    unused.work.branch.target_branch = mirror.base_branch
    last = next((state for state in earlier if state.work.delivery.pull), unused)
    if mirror.tip(last.work.branch.name) is None:
        return last.work.branch.name, mirror.base_branch
    pull = await target.pull_of(run.repo, last)
    if pull and pull.state is not PullState.OPEN:
        return f"{fresh}-{run.id}", mirror.base_branch
    return last.work.branch.name, target.branch_of(run.repo, last)


def _fresh_name(run: RunContext) -> str:
    if run.settings.branch_prefix:
        return f"{run.settings.branch_prefix}issue-{run.ticket}"
    usual = f"{run.pipeline.branch_kind}/{run.ticket}-{branch_slug(run.state.ticket.title)}"
    return usual.replace("/", "-") if run.repo.mirror.clashing_branch(usual) else usual


async def _take_over(run: RunContext, earlier: list[Branch]) -> None:
    """Learn from the branch's earlier runs which commits are ours, and which base they were made on."""
    branch = run.state.work.branch
    if earlier:
        await branch_sync.refuse_purged(run, branch.tip, earlier[0].base)
    has_unstored_ids = any(each.pushed_commits is None for each in earlier)
    branch.pushed_commits = None if has_unstored_ids else []
    known = [id for each in earlier for id in each.pushed_commits or ()]
    branch.pushed_commits = list(dict.fromkeys([*await run.worktree.our_commits(), *known]))
