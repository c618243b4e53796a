"""The cheap model's two steps: where to look, and whose advice to take."""

from collections.abc import Awaitable

from agent.budget import LimitReached
from agent.loop import Round
from core.templates import wrap_untrusted
from pipelines.agents import roles, ticket_context
from pipelines.agents.submit_tools import Advisers, ScoutReport, ScoutTools, TriageTools
from pipelines.pipeline import Again, Continue, StepResult, step
from pipelines.runs.context import RunContext


@step("AnalyzeCode", "finding the code")
async def analyze_code(run: RunContext) -> StepResult:
    """A scout starts from the ranked files, searches further, and hands on a focused list."""
    planning = run.state.planning
    code_tools = await run.code_tools()

    async def ranked() -> str:
        return wrap_untrusted(await code_tools.ranked(await ticket_context.search_text(run), 10), "ranked_files")

    toolsets = [code_tools, ScoutTools(await run.worktree.head())]
    round = await _optional(roles.take_round(run, roles.SCOUT, ranked, toolsets))
    if not round.is_last:
        return Again()
    if isinstance(round.result, ScoutReport):
        report = round.result
        planning.focus = "\n".join([*(f"- {lead.path}: {lead.why}" for lead in report.files), report.notes]).strip()
        planning.leads = [lead for lead in report.files if lead.lines]
    if not planning.focus:
        planning.focus = await ranked()
    return Continue()


@step("Triage", "finding the code")
async def triage(run: RunContext) -> StepResult:
    """Pick the specialists whose guidance joins the planner's and the coder's prompts."""

    async def task() -> str:
        return wrap_untrusted(run.state.planning.focus, "scout_notes")

    round = await _optional(roles.take_round(run, roles.TRIAGE, task, [TriageTools()]))
    if not round.is_last:
        return Again()
    if isinstance(round.result, Advisers):
        run.state.planning.roles = round.result.names
    return Continue()


async def _optional(round: Awaitable[Round]) -> Round:
    """Take a round of a role that the run can do without. Running out of rounds ends the role, not the run."""
    try:
        return await round
    except LimitReached as limit:
        if limit.account:
            raise
        return Round(is_last=True)
