"""The cheap model's two steps: where to look, and whose advice to take."""

import re
from collections.abc import Awaitable

from agent.budget import LimitReached
from agent.loop import Round
from core.templates import wrap_untrusted
from pipelines.agents import roles, ticket_context
from pipelines.agents.submit_tools import Advisers, ScoutReport, ScoutTools, TriageTools
from pipelines.pipeline import Again, Continue, StepResult, step
from pipelines.runs.context import RunContext
from pipelines.specs import named_files

RANKED = 20
"""How many ranked files the scout starts from."""


@step("AnalyzeCode", "finding the code")
async def analyze_code(run: RunContext) -> StepResult:
    """A scout starts from the ranked files, searches further, and hands on a focused list."""
    planning = run.state.planning
    named = await _named_by_spec(run)
    if named:
        planning.focus = "\n".join(f"- {path}: named by the spec" for path in named)
        return Continue()
    code_tools = await run.code_tools()

    async def ranked() -> str:
        return wrap_untrusted(await code_tools.ranked(await ticket_context.search_text(run), RANKED), "ranked_files")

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
    if await _named_by_spec(run):
        return Continue()

    async def task() -> str:
        return wrap_untrusted(run.state.planning.focus, "scout_notes")

    round = await _optional(roles.take_round(run, roles.TRIAGE, task, [TriageTools()]))
    if not round.is_last:
        return Again()
    if isinstance(round.result, Advisers):
        run.state.planning.roles = round.result.names
    return Continue()


async def _named_by_spec(run: RunContext) -> list[str]:
    """Return the files that the spec changes and adds. If one that it changes is not there, a scout is needed."""
    if run.spec is None:
        return []
    head = await run.worktree.head()
    new = named_files.new_files(run.spec)
    changed = [path for path in named_files.changed_files(run.spec) if path not in new]
    # A spec's `new` may list classes or features as well as files.
    added = sorted(path for path in new if re.search(r"\w\.[a-z]\w*$", path))
    return changed + added if all(map(head.entry, changed)) else []


async def _optional(round: Awaitable[Round]) -> Round:
    """Take a round of a role that the run can do without. Running out of rounds ends the role, not the run."""
    try:
        return await round
    except LimitReached as limit:
        if limit.account:
            raise
        return Round(is_last=True)
