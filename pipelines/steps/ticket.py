"""The first step reads the ticket, and asks for whatever a run cannot start without."""

import asyncio
import re

from sqlalchemy import update

from core.markdown import code
from core.store.tables import RunRow
from pipelines.agents import ticket_context
from pipelines.pipeline import Continue, End, Park, StepResult, step
from pipelines.runs.command_parser import split_verb
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome, Question, Wait
from pipelines.specs import ticket_fields
from pipelines.specs.phase_spec import SpecError, spec_in
from pipelines.verification.failing_test import FailingTest
from trackers.tracker import Comment, Kind, Ticket

_CONFIDENTIAL = (
    "This ticket is confidential, and its repository is open to people who cannot see it. A branch, a commit or a pull "
    "request would give it away. Lift the confidentiality and say `retry`, or say `stop`."
)


@step("FetchTicket", "reading the ticket")
async def fetch_ticket(run: RunContext) -> StepResult:
    """Read the ticket once. Later edits do not change what is approved."""
    tracker = run.project.tracker
    state = run.state
    ticket, comments, files = await asyncio.gather(
        tracker.read(run.ticket), tracker.comments(run.ticket), tracker.attachments(run.ticket)
    )
    async with run.db.transaction() as tx:
        unread = update(RunRow).where(RunRow.id == run.id, RunRow.comments_at_start.is_(None))
        await tx.execute(unread.values(comments_at_start=len(comments)))
    state.ticket.title = ticket.title
    state.ticket.url = ticket.url
    run.take_messages()
    ours = await run.outbox.keys_of(comments)
    thread = [each for each in comments if _is_conversation(each, ours.get(each.id))]
    if ticket_fields.has_label(ticket, Kind.EPIC):
        return End(Outcome.ERROR, "This ticket is an epic's parent, which is never coded. Run it to start its slices.")
    if not (_says_something(ticket) or files or state.inbox.said or any(each.id not in ours for each in thread)):
        return _ask("This ticket has only a title. What happens now, what should happen, and how will we know?")
    try:
        spec = spec_in(ticket.body)
    except SpecError as error:
        return _ask(f"{error}\n\nCorrect the ticket, then say `retry`.")
    if spec is None and run.pipeline.name == "phase-execution":
        return _ask("This ticket has no phase spec. Add one (I can draft it in a thread), then say `retry`.")
    state.ticket.spec = spec.to_yaml() if spec else None
    test = FailingTest.in_ticket(ticket.body)
    if test and not test.is_well_placed:
        return _ask(f"{code(test.path)} is no path for a test. Correct the ticket's failing test, then say `retry`.")
    state.ticket.failing_test = test
    repo = _repo_of(run, ticket)
    if repo is None:
        return _ask("A run changes one of the project's repositories. Which?", list(run.project.repos))
    if ticket.is_confidential and not await run.project.repos[repo].host.is_private():
        return _ask(_CONFIDENTIAL)
    state.work.repo = repo
    await ticket_context.capture(run, ticket, thread, set(ours), files)
    return Continue()


def _is_conversation(comment: Comment, key: str | None) -> bool:
    """Whether models should see the comment: of ours they see the questions, and of people's all but commands."""
    if key:
        return key.endswith(":question")
    return bool(split_verb(comment.body)[1])


def _ask(text: str, options: list[str] | None = None) -> Park:
    return Park(Question(kind=Wait.ANSWER, text=text, options=options or []))


def _says_something(ticket: Ticket) -> bool:
    """Whether the description adds to the title. A template that nobody filled in does not."""
    body = re.sub(r"(?s)<!--.*?(-->|\Z)", "", ticket.body)
    body = re.sub(r"(?m)^[ \t]*(#+ .*|_No response_|Repository:.*)", "", body)
    return bool(re.search(r"\w", body)) and body.strip().lower() != ticket.title.strip().lower()


def _repo_of(run: RunContext, ticket: Ticket) -> str | None:
    """Return the repository that is meant. A ticket that names one outside the project gets none."""
    names = list(run.project.repos)
    written = " ".join(ticket_fields.named(ticket, "Repository"))
    for text in (written, *reversed(run.state.inbox.said)):
        words = [word.removesuffix(".git") for word in re.findall(r"[\w.-]*\w", text.lower())]
        meant = [name for name in names if name.lower() in words]
        if len(meant) == 1:
            return meant[0]
    return names[0] if len(names) == 1 and not written else None
