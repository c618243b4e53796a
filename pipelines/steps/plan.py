"""The plan, and its approval."""

from core.templates import render
from pipelines.agents import roles
from pipelines.agents.briefing import briefing
from pipelines.agents.submit_tools import PlannerTools
from pipelines.pipeline import APPROVAL, PLAN, TEST, Again, Back, Continue, End, Park, StepResult, step
from pipelines.runs import checking
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome, Question, Wait
from pipelines.runs.plan import Plan
from pipelines.verification import change_policy, protected_files
from sandbox.dependencies import SetupFailed


def propose(run: RunContext, plan: Plan) -> None:
    """Make this the run's plan. Nothing is coded until it is approved."""
    run.state.planning.plan = plan


@step(PLAN, "planning")
async def generate_plan(run: RunContext) -> StepResult:
    """The planner works until it hands in a plan, or has to ask the team."""

    async def task() -> str:
        earlier = change_policy.real_changes(
            await run.worktree.at(run.state.work.branch.base), await run.worktree.head()
        )
        return render("pipelines/agents/prompts/plan.md", briefing=await briefing(run), earlier=earlier)

    toolsets = [await run.code_tools(), PlannerTools(run), roles.HumanTools(run)]
    round = await roles.take_round(run, roles.PLANNER, task, toolsets)
    match round.result:
        case Plan() as plan:
            propose(run, plan)
            return Continue()
        case Park() as question:
            return question
    return Again()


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
        await checking.prepare_environment(run, state.planning.plan.paths)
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
