"""What the planner and the coder start from: the scout's findings, the checks and the specialists' advice."""

from contextlib import suppress
from pathlib import Path

from core.errors import Refused
from core.templates import render
from pipelines.agents import earlier_slices
from pipelines.runs.context import RunContext

SPECIALISTS = sorted(path.stem for path in (Path(__file__).parent / "prompts/specialists").glob("*.md"))


async def briefing(run: RunContext) -> str:
    names = [name for name in run.state.planning.roles if name in SPECIALISTS]
    guidance = [render(f"pipelines/agents/prompts/specialists/{name}.md") for name in names]
    excerpts = await _excerpts(run)
    text = render(
        "pipelines/agents/prompts/briefing.md", run=run, state=run.state, excerpts=excerpts, guidance=guidance
    )
    return f"{text}\n\n{await earlier_slices.settled_elsewhere(run)}".strip()


async def _excerpts(run: RunContext) -> list[tuple[str, str]]:
    """Return the lines that the scout pointed to, each with its path, as far as they fit."""
    code_tools = await run.code_tools()
    room = run.settings.agent.share_of_window(0.05, 4000) * 3
    excerpts = []
    for lead in run.state.planning.leads:
        with suppress(Refused):
            lines = await code_tools.read_file(lead.path, min(lead.lines), max(lead.lines))
            if len(lines) <= room:
                excerpts.append((lead.path, lines))
                room -= len(lines)
    return excerpts
