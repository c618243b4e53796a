"""The steps before any model call: the branch, the toolchain and what the repository says of itself."""

import asyncio

from core.errors import Refused, Unavailable
from core.store.tables import RunRow
from pipelines.agents import roles, ticket_context
from pipelines.pipeline import CHECKOUT, TEST, Continue, End, Park, StepResult, step
from pipelines.runs import branch_sync, checking, target
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome, Question, Wait
from pipelines.runs.queries import runs_of, state_of
from pipelines.runs.state import Branch, RunState
from pipelines.specs import ticket_fields
from pipelines.steps import prerequisites
from sandbox.dependencies import SetupFailed
from sandbox.git import GitError
from trackers.code_host import PullState


@step(CHECKOUT, "fetching the code")
async def checkout_source(run: RunContext) -> StepResult:
    """Pin the commits to work from, once the slices that this one requires are merged."""
    state, mirror = run.state, run.repo.mirror
    try:
        await asyncio.gather(*(repo.mirror.refresh() for repo in run.project.repos.values()))
        waiting = await prerequisites.unmet(run)
    except (GitError, Unavailable):
        if state.position.question and state.position.question.kind is Wait.PREREQUISITES:
            return Park(state.position.question)  # it looks again in a minute anyway
        raise
    if waiting:
        return Park(Question(kind=Wait.PREREQUISITES, text="\n".join(f"- {line}" for line in waiting)))
    earlier = await _earlier_runs(run)
    state.work.branch.name, state.work.branch.target_branch = await _branch(run, earlier)
    await mirror.check_push(state.work.branch.name)
    state.work.branch.origin = mirror.tip(state.work.branch.name) or (await mirror.latest()).commit
    state.work.branch.tip = state.work.branch.origin
    await branch_sync.pin(run, state.work.branch.tip)
    await _take_over(run, [each.work.branch for each in earlier if each.work.branch.name == state.work.branch.name])
    await run.worktree.save_changes(await run.worktree.at(state.work.branch.origin), on=state.work.branch.origin)
    return await branch_sync.withdrawn(run) or Continue()


@step("BootstrapProject", "trying the project's set-up and checks")
async def bootstrap_project(run: RunContext) -> StepResult:
    """Prove that the project can be set up and checked before any money is spent on it."""
    try:
        await run.repo.workspace_factory.isolation.probe()
    except Refused as error:
        return End(Outcome.NO_ISOLATION, str(error))
    likely = await run.project.index.find(
        await run.worktree.at(run.state.work.branch.origin), await ticket_context.search_text(run), 3
    )
    try:
        await checking.prepare_environment(run, [hit.path for hit in likely])
    except SetupFailed as error:
        return End(Outcome.SETUP_FAILED, str(error), resume_at=CHECKOUT)
    if TEST in run.pipeline.names and not run.state.work.environment.checks:
        fix = "Name a command under `verify` in threadsmith.yml, or use `fix --no-test`."
        return End(Outcome.NO_CHECKS, f"I found no checks to verify a change with. {fix}", resume_at=CHECKOUT)
    return Continue()


@step("LoadCodeMap", "getting to know the repository")
async def load_code_map(run: RunContext) -> StepResult:
    await roles.load(run, "code map")
    return Continue()


@step("LoadDomainRules", "getting to know the repository")
async def load_domain_rules(run: RunContext) -> StepResult:
    await roles.load(run, "rules")
    return Continue()


@step("LoadContext", "getting to know the repository")
async def load_context(run: RunContext) -> StepResult:
    await roles.load(run, "context")
    return Continue()


async def _earlier_runs(run: RunContext) -> list[RunState]:
    """Return the ticket's other runs in this repository that got as far as a branch, the latest first."""
    rows = await run.db.all(runs_of(run.project, run.ticket).where(RunRow.id != run.id))
    return [state for state in map(state_of, rows) if state.work.repo == run.state.work.repo and state.work.branch.base]


async def _branch(run: RunContext, earlier: list[RunState]) -> tuple[str, str]:
    """Choose the branch and its target. An earlier run's branch is continued, unless it is merged or closed."""
    mirror, fresh = run.repo.mirror, _fresh_name(run)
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
    if prefix := run.settings.branch_prefix:
        return f"{prefix}issue-{run.ticket}"
    usual = f"{run.pipeline.branch_kind}/{run.ticket}-{ticket_fields.slug(run.state.ticket.title)}"
    return usual.replace("/", "-") if run.repo.mirror.clashing_branch(usual) else usual


async def _take_over(run: RunContext, earlier: list[Branch]) -> None:
    """Learn from the branch's earlier runs which commits are ours, and which base they were made on."""
    state = run.state
    if earlier:
        await branch_sync.refuse_purged(run, state.work.branch.tip, earlier[0].base)
    has_unstored_ids = any(each.pushed_commits is None for each in earlier)
    state.work.branch.pushed_commits = None if has_unstored_ids else []
    known = [id for each in earlier for id in each.pushed_commits or ()]
    state.work.branch.pushed_commits = list(dict.fromkeys([*await run.worktree.our_commits(), *known]))
