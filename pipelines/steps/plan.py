"""The plan, and its approval."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from agent.tools import Effect, tool
from core.errors import Refused
from core.markdown import clip
from core.templates import render
from pipelines.agents import roles
from pipelines.pipeline import APPROVAL, PLAN, TEST, Again, Back, Continue, End, Park, StepResult, step
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome, Question, Wait
from pipelines.runs.plan import Plan, PlannedFile
from pipelines.steps.scout import briefing
from pipelines.verification import change_policy, environment, protected_files, testfiles
from sandbox.dependencies import SetupFailed
from sandbox.source import normal_path
from sandbox.toolchains.locks import locks_of

_ACTIONS: dict[str, Literal["add", "modify", "delete"]] = {"added": "add", "modified": "modify", "deleted": "delete"}
RewritesTests = Annotated[
    tuple[str, ...],
    Field(description="Test files in which a present test must change or go; manifests whose test settings must."),
]


class _Planning:
    def __init__(self, run: RunContext) -> None:
        self._run = run

    @tool(Effect.ENDS)
    async def submit_plan(
        self,
        summary: Annotated[str, Field(min_length=1, description="The cause or the need, and the approach.")],
        steps: Annotated[list[str], Field(min_length=1)],
        files: Annotated[list[PlannedFile], Field(min_length=1, description="Every file that will change.")],
        criteria: Annotated[tuple[str, ...], Field(description="Checkable. Leave out if the spec has `done`.")] = (),
        rewrites_tests: RewritesTests = (),
        title: Annotated[str, Field(description="The commit's subject: imperative, under 60 characters.")] = "",
    ) -> str:
        """Hand in the plan for a person to approve."""
        run = self._run
        done = (run.spec and run.spec.done) or list(criteria) or [run.state.ticket.title]
        plan = Plan(title=title, summary=summary, steps=steps, files=[], criteria=done)
        await _propose(run, plan, files, rewrites_tests)
        return "Sent for approval."


class Amending:
    def __init__(self, run: RunContext) -> None:
        self._run = run

    @tool(Effect.ENDS)
    async def amend_plan(
        self, why: str, files: tuple[PlannedFile, ...] = (), rewrites_tests: RewritesTests = ()
    ) -> str:
        """Ask a person to allow what the plan does not: a dependency, test configuration or CI file, or a change to
        existing tests. Give only what is to be added. Other files you may change without asking."""
        run = self._run
        await _propose(run, run.plan, files, rewrites_tests)
        if run.state.is_approved:
            raise Refused("The plan allows all that already.")
        run.state.planning.amendment, run.state.coding.briefed_digest = clip(why, 2000) or "It gave no reason.", ""
        return "Sent for approval."


async def _propose(run: RunContext, plan: Plan, files: Sequence[PlannedFile], rewrites_tests: Sequence[str]) -> None:
    """Make this the plan, with these files and all that follows from them, so that the card shows it all."""
    base, theirs, head = (
        await run.worktree.at(run.state.work.branch.base),
        await run.worktree.without_bot_commits(),
        await run.worktree.head(),
    )
    named = {file.path: file for file in plan.files}
    named |= {normal_path(file.path): file.model_copy(update={"path": normal_path(file.path)}) for file in files}
    rewritten = [*plan.rewrites_tests, *map(normal_path, rewrites_tests)]
    must_exist = [*(path for path, file in named.items() if file.action != "add"), *rewritten]
    if missing := [path for path in must_exist if not (head.entry(path) or theirs.entry(path))]:
        raise Refused(f"These files do not exist: {', '.join(missing)}. Correct the path, or use the action add.")
    for change in change_policy.real_changes(theirs, await run.worktree.at(run.state.work.branch.tip)):
        action = _ACTIONS[change.kind]
        named.setdefault(change.path, PlannedFile(path=change.path, action=action, why="on the branch already"))
    for lock in locks_of(base, list(named)).values():
        named[lock] = PlannedFile(path=lock, action="modify" if base.entry(lock) else "add", why="regenerated")
    rewritten += [path for path, file in named.items() if file.action == "modify" and testfiles.is_expectation(path)]
    plan = plan.model_copy(update={"files": [*named.values()], "rewrites_tests": [*dict.fromkeys(rewritten)]})
    if len(plan.paths) > (limit := run.settings.agent.budget.max_files):
        raise Refused(f"A run may change {limit} files. Plan less, or ask the team to split the ticket.")
    if run.state.planning.plan and plan.criteria != run.state.planning.plan.criteria:
        run.state.review.findings, run.state.review.reviewed_digest = [], ""
    run.state.planning.plan, run.state.work.evidence.verification = (
        plan,
        run.state.work.evidence.verification if plan == run.state.planning.plan else None,
    )


@step(PLAN, "planning")
async def generate_plan(run: RunContext) -> StepResult:
    async def task() -> str:
        earlier = change_policy.real_changes(
            await run.worktree.at(run.state.work.branch.base), await run.worktree.head()
        )
        return render("pipelines/agents/prompts/plan.md", briefing=await briefing(run), earlier=earlier)

    asking = roles.HumanTools(run)
    round = await roles.take_round(run, roles.PLANNER, task, [await run.code_tools(), _Planning(run), asking])
    return asking.park or (Continue() if round.is_last else Again())


@step(APPROVAL, "planning")
async def approval(run: RunContext) -> StepResult:
    """Hold the run until someone approves this exact plan. A reply sends it back to the planner."""
    state = run.state
    if state.is_approved:
        state.planning.amendment = ""
        return Continue()
    if run.messages or not state.planning.plan:
        if state.planning.amendment:
            state.inbox.note(
                "planner", render("pipelines/agents/prompts/amended.md", state=state, plan=state.planning.plan)
            )
        return Back(PLAN)
    try:
        await environment.prepare_environment(run, state.planning.plan.paths)
    except SetupFailed as error:
        return End(Outcome.SETUP_FAILED, str(error))
    if (
        state.request.headless and not state.planning.approved_digest
    ):  # the operator did not approve what a coder asks for later
        run.approve_headless()
        return Continue()
    changes_ci = bool(protected_files.ci_files(state.planning.plan.paths))
    return Park(Question(kind=Wait.APPROVAL, text=await _card(run, state.planning.plan), changes_ci=changes_ci))


async def _card(run: RunContext, plan: Plan) -> str:
    scripts = protected_files.scripts_of(
        await run.worktree.at(run.state.work.branch.base), run.state.work.environment.checks
    )
    return render(
        "pipelines/reporting/templates/plan_card.md",
        state=run.state,
        plan=plan,
        sensitive={path: kind for path in plan.paths if (kind := protected_files.kind_of(path, scripts))},
        is_tested=TEST in run.pipeline.names,
        publishes_ticket=await run.repo.host.is_public() and not await run.project.tracker.is_public(),
    )
