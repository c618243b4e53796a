"""This module finds the runs that wait, and says who can move each on, with which words, and where."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, case, exists, select
from sqlalchemy.orm import aliased

from chatbot.console.request_context import RequestContext
from core.store.people import names_of
from core.store.tables import EventRow, RunRow, SessionRow
from pipelines.project import TERMINAL, Project
from pipelines.reporting.status_text import HOW_TO_ANSWER
from pipelines.runs.outcomes import Outcome, Wait
from pipelines.runs.status import AWAITING_PERSON, AWAITING_PREREQUISITES, ENDED, RunStatus
from pipelines.runs.view import RunView
from pipelines.specs.ticket_fields import reference

_WORDS = {Wait.APPROVAL: "approve", Wait.ANSWER: "'YOUR ANSWER'", Wait.PREREQUISITES: "waive"}


@dataclass(frozen=True)
class Place:
    """An answer is heard here."""

    name: str
    url: str
    who: str


@dataclass(frozen=True)
class Directions:
    """These tell an operator how a run that waits is moved on."""

    what_to_say: str
    places: list[Place]
    command: str


def needs_money(context: RequestContext) -> ColumnElement[bool]:
    """Select the runs that ended at a money limit, unless their work was since taken up, merged or closed."""
    state = context.json(RunRow.state)
    later = aliased(RunRow)
    still_stands = and_(
        RunRow.status.in_(ENDED),
        ~RunRow.is_ticket_closed,
        state["position", "ending", "outcome"].as_string() == Outcome.BUDGET_EXHAUSTED,
        (RunRow.status == RunStatus.IN_REVIEW) | state["work", "delivery", "pull"].as_string().is_(None),
        ~exists().where(later.tracker == RunRow.tracker, later.ticket == RunRow.ticket, later.id > RunRow.id),
    )
    # Only a CASE makes sure that the database parses the state of these few runs, and not that of all.
    ever_ran_out = RunRow.id.in_(select(EventRow.run).where(EventRow.outcome == Outcome.BUDGET_EXHAUSTED))
    return case((ever_ran_out, still_stands), else_=False)


def is_waiting(context: RequestContext) -> ColumnElement[bool]:
    return RunRow.status.in_((*AWAITING_PERSON, *AWAITING_PREREQUISITES)) | needs_money(context)


def urgency(context: RequestContext) -> ColumnElement[int]:
    """Rank the runs that wait: those that need a person, then slices that are stuck, then those that wait in line."""
    is_routine = context.json(RunRow.state)["position", "question", "is_routine"].as_boolean()
    return case((RunRow.status.not_in(AWAITING_PREREQUISITES), 0), (is_routine, 2), else_=1)


async def directions(context: RequestContext, run: RunView, threads: list[SessionRow]) -> Directions | None:
    """Return how to move the run on, or None if it does not wait."""
    row = run.row
    if not await context.reader.scalar(select(RunRow.id).where(RunRow.id == row.id, is_waiting(context))):
        return None
    project = context.app.runs.project_of(row)
    question = run.state.position.question
    if question:
        what_to_say = HOW_TO_ANSWER[question.kind]
        word = _WORDS[question.kind]
    else:
        what_to_say = f"Say `extend` to allow ${project.settings.agent.budget.usd_per_run:g} more. The work is kept."
        word = "extend"
    usual_in_chat = "Any full member there"
    if question and question.changes_ci:
        usual_in_chat = ""
    places = []
    for thread in threads:
        if thread.platform != TERMINAL:
            who = await _who(context, project, thread.platform, usual_in_chat)
            places.append(Place(_name_of(thread, row), await context.app.dialog.link(thread) or "", who))
    if not row.is_ticket_closed:
        who = await _who(context, project, project.tracker.type, "Anyone who can write to the tracker")
        places.append(Place(f"A comment on {reference(row.ticket)}", run.state.ticket.url, who))
    heard = [place for place in places if place.who]
    return Directions(what_to_say, heard, f"threadsmith runs answer {row.id} {word}")


def _name_of(thread: SessionRow, run: RunRow) -> str:
    name = f"The thread in {thread.platform.title()}"
    if thread.focus != run.id:
        return f"{name}, with the buttons on this run's card"
    if thread.is_muted:
        return f"{name}, with a mention of the bot"
    return name


async def _who(context: RequestContext, project: Project, service: str, usual: str) -> str:
    """Name the people whose answer counts on this service. There may be none."""
    approvers = project.settings.approvers
    if not approvers:
        return usual
    names = await names_of(context.reader, [id for id in approvers if id.startswith(f"{service}:")])
    return ", ".join(names.values())
