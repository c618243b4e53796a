"""The cheap model's two steps: where to look, and whose advice to take."""

from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from agent.budget import LimitReached
from agent.loop import Round
from agent.tools import Effect, tool
from core.errors import Refused
from core.templates import render, wrap_untrusted
from pipelines.agents import roles, ticket_context
from pipelines.pipeline import Again, Continue, StepResult, step
from pipelines.runs.context import RunContext
from pipelines.runs.plan import Lead

SPECIALISTS = sorted(path.stem for path in (Path(__file__).parent.parent / "agents/prompts/specialists").glob("*.md"))


class _Scouting:
    def __init__(self, run: RunContext) -> None:
        self._run = run

    @tool(Effect.ENDS)
    async def submit_files(self, files: Annotated[list[Lead], Field(max_length=20)], notes: str = "") -> str:
        """Hand in the files that the planner should read, the most important first."""
        head = await self._run.worktree.head()
        if missing := [lead.path for lead in files if head.entry(lead.path) is None]:
            raise Refused(f"These files do not exist: {', '.join(missing)}.")
        self._run.state.planning.focus = "\n".join([*(f"- {lead.path}: {lead.why}" for lead in files), notes]).strip()
        self._run.state.planning.leads = [lead for lead in files if lead.lines]
        return "Handed on."


class _Triaging:
    def __init__(self, run: RunContext) -> None:
        self._run = run

    @tool(Effect.ENDS)
    async def submit_roles(
        self, roles: Annotated[list[str], Field(max_length=3, json_schema_extra={"items": {"enum": [*SPECIALISTS]}})]
    ) -> str:
        """Name the specialists whose advice this work needs. None is a good answer."""
        if unknown := set(roles) - set(SPECIALISTS):
            raise Refused(f"There is no specialist {min(unknown)}. There are: {', '.join(SPECIALISTS)}.")
        self._run.state.planning.roles = sorted(set(roles))
        return "Noted."


@step("AnalyzeCode", "finding the code")
async def analyze_code(run: RunContext) -> StepResult:
    """A scout starts from the ranked files, searches further, and hands on a focused list."""
    reading = await run.code_tools()

    async def ranked() -> str:
        return wrap_untrusted(await reading.ranked(await ticket_context.search_text(run), 10), "ranked_files")

    result = await _advice(roles.take_round(run, roles.SCOUT, ranked, [reading, _Scouting(run)]))
    if result == Continue() and not run.state.planning.focus:
        run.state.planning.focus = await ranked()
    return result


@step("Triage", "finding the code")
async def triage(run: RunContext) -> StepResult:
    """Pick the specialists whose guidance joins the planner's and the coder's prompts."""

    async def task() -> str:
        return wrap_untrusted(run.state.planning.focus, "scout_notes")

    return await _advice(roles.take_round(run, roles.TRIAGE, task, [_Triaging(run)]))


async def _advice(round: Awaitable[Round]) -> StepResult:
    """The run can do without advice from a model that runs out of rounds, but not without money."""
    try:
        return Continue() if (await round).is_last else Again()
    except LimitReached as limit:
        if limit.account:
            raise
        return Continue()


async def briefing(run: RunContext) -> str:
    """What the planner and the coder start from: the scout's findings, the checks and the specialists' advice."""
    reading, room, excerpts = await run.code_tools(), run.settings.agent.share_of_window(0.05, 4000) * 3, []
    for lead in run.state.planning.leads:
        with suppress(Refused):
            lines = await reading.read_file(lead.path, min(lead.lines), max(lead.lines))
            if len(lines) <= room:
                excerpts.append((lead.path, lines))
                room -= len(lines)
    guidance = [
        render(f"pipelines/agents/prompts/specialists/{name}.md")
        for name in run.state.planning.roles
        if name in SPECIALISTS
    ]
    return render(
        "pipelines/agents/prompts/briefing.md", run=run, state=run.state, excerpts=excerpts, guidance=guidance
    )
