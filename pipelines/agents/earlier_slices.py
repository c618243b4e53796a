"""Gathers what people answered and decided in an epic's other slices, so that nobody is asked twice."""

import json

from core.markdown import clip
from core.templates import wrap_untrusted
from pipelines.runs import epics
from pipelines.runs.context import RunContext
from pipelines.runs.queries import state_of
from pipelines.runs.state import RunState
from pipelines.specs.phase_spec import read_spec
from pipelines.specs.ticket_fields import reference

_ROOM = 12_000
_LONGEST = 1200
_INTRODUCTION = "People have settled these things in other slices of this epic. Keep to them, and do not ask again."


async def settled_elsewhere(run: RunContext) -> str:
    """Return the other slices' answers, remarks and decisions. Where room is short, people's own words come first."""
    async with run.db.reading() as reader:
        slices = await epics.siblings(reader, run.project.tracker.address, run.ticket)
        others = [each for each in slices if each.ticket != run.ticket and not each.is_confidential]
        rows = await epics.latest_runs(reader, others)
    states = {ticket: state_of(row) for ticket, row in rows.items() if row.branch}
    lines: list[str] = []
    room = _ROOM
    for find in (_answers, _remarks, _decisions):
        for ticket, state in states.items():
            for text in find(state):
                line = f"- {reference(ticket)}: {clip(text, _LONGEST)}"
                room -= len(line)
                if room < 0:
                    return _framed([*lines, "- More is left out. The slices' tickets have it."])
                lines.append(line)
    return _framed(lines)


def _framed(lines: list[str]) -> str:
    if not lines:
        return ""
    return "\n\n".join([_INTRODUCTION, wrap_untrusted("\n".join(lines), "other_slices")])


def _answers(state: RunState) -> list[str]:
    return [f"Asked: {clip(each.question, 500)} {each.author} answered: {each.text}" for each in state.inbox.answers]


def _remarks(state: RunState) -> list[str]:
    return [text for text in state.inbox.said if text.startswith("<message")]


def _decisions(state: RunState) -> list[str]:
    if not (state.ticket.spec and "decisions:" in state.ticket.spec):  # reading YAML is slow
        return []
    return [f"Decided: {json.dumps(each, ensure_ascii=False)}" for each in read_spec(state.ticket.spec).decisions]
