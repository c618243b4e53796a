"""A thread's runs: starting them, and reporting on them in one message that is edited in place."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.posts import cards, open_cards
from chatbot.dialog.proposals import lifecycle
from chatbot.dialog.session import RUN_REPORT_JOB, Session
from chatbot.platforms.chat import Button, Post, Tone
from core.errors import ThreadsmithError
from core.markdown import clip, link
from core.store.database import Transaction
from core.store.queue.job import Progress
from core.store.tables import RunRow, SessionRow
from pipelines.presets import PIPELINES, pipeline_for
from pipelines.project import TERMINAL, Person, Project
from pipelines.reporting import status_text
from pipelines.runs import events, service
from pipelines.runs.commands import is_pleasantry, parse_run_command
from pipelines.runs.events import Event, EventKind
from pipelines.runs.outcomes import Question, Wait
from pipelines.runs.queries import project_of, runs_of, state_of
from pipelines.specs.ticket_fields import reference
from pipelines.triggers import comments
from trackers.tracker import Ticket

EDIT_SECONDS = 3
_REPLIES = "Replies here go to this run. To ask me something instead, start with `ask:`."


async def link_to(session: Session) -> str | None:
    with suppress(ThreadsmithError):
        return await session.chat.link(session.thread)
    return None


async def start(
    session: Session,
    tx: Transaction,
    project: Project,
    work: Sequence[Ticket],
    by: Person,
    thread_link: str | None,
    *,
    pipeline: str | None = None,
    only_if_first: bool = False,
) -> None:
    """Start or join a run for each ticket. `only_if_first` is for a start that a trigger may have made already."""
    if len(work) > 1:
        names = ", ".join(link(reference(ticket.id), ticket.url) for ticket in work)
        await session.say(tx, f"Starting {names}. A slice that requires another waits until that is merged.")
    for ticket in work:
        row = await tx.scalar(runs_of(project, ticket.id).with_for_update()) if only_if_first else None
        if row is None:
            chosen = pipeline or pipeline_for(project, ticket)
            row, is_new = await service.start(session.worker, tx, project, ticket, chosen, by, thread_link=thread_link)
            if not is_new:
                await session.say(tx, f"That ticket has a run already. {standing(row)}")
        await service.watch(session.worker, tx, row, RUN_REPORT_JOB, str(session.id))
        session.row.focus = row.id if len(work) == 1 else None


def standing(row: RunRow) -> str:
    state = state_of(row)
    return f"Run {row.id} for {link(reference(row.ticket), state.ticket.url)} is {status_text.standing(row, state)}."


def has_failed(row: RunRow) -> bool:
    state = state_of(row)
    return state.position.ending is not None and not state.is_done


async def for_partner(session: Session) -> list[str]:
    async with session.db.reading() as reader:
        rows = (await session.runs(reader))[:10]
    whys = [ending.why if (ending := state_of(row).position.ending) else "" for row in rows]
    return [clip(f"{standing(row)} {why}", 2000) for row, why in zip(rows, whys, strict=True)]


async def in_focus(session: Session, project: Project) -> RunRow | None:
    """The run that plain replies are meant for: the one that spoke since the partner last did, while it listens."""
    if session.row.focus is None:
        return None
    async with session.db.reading() as reader:
        row = await reader.get_one(RunRow, session.row.focus)
        is_drafting = await lifecycle.latest(session, reader, *lifecycle.OPEN)
    return row if (row.live or not is_drafting) and await _listens(project, row) else None


async def listening(session: Session, project: Project) -> RunRow | None:
    """The run in focus, or else the newest one that takes messages."""
    async with session.db.reading() as reader:
        rows = await session.runs(reader)
    for row in sorted(rows, key=lambda row: row.id != session.row.focus):
        if await _listens(project, row):
            return row
    return None


async def _listens(project: Project, row: RunRow) -> bool:
    is_under_way = row.tracker == project.tracker.address and row.waits_for != Wait.PREREQUISITES
    return is_under_way and await comments.is_listening(project, row)


async def pass_on(
    session: Session, tx: Transaction, project: Project, run: RunRow, messages: Sequence[IncomingMessage]
) -> None:
    if run.waits_for != Wait.ANSWER and all(is_pleasantry(s.message.text) and not s.message.files for s in messages):
        how = " To approve the plan, say `approve`." if run.waits_for == Wait.APPROVAL else ""
        await session.say(tx, f"Noted. Nothing changes.{how}")
        return
    for said in messages:
        about = await _question_seen(session, tx, run, said)
        await service.tell(session.worker, tx, project, run.id, said.message.text, said.person, about=about)
    session.row.focus = run.id
    files = " A run gets files only from its ticket." if any(said.message.files for said in messages) else ""
    await session.say(tx, Post(f"Passed on to run {run.id}.{files}", note=_REPLIES))


async def _question_seen(session: Session, tx: Transaction, run: RunRow, said: IncomingMessage) -> int | None:
    """For words that decide a card, return the number of the question that their writer had seen, or 0 for none."""
    if not open_cards.is_decision(said.message.text):
        return None
    question = state_of(run).position.question
    if question is None:
        return 0
    verb = str(parse_run_command(said.message.text)[0])
    await open_cards.require_seen(session, tx, cards.question_name(run.id, question.number), said, verb)
    return question.number


async def report(session: Session, projects: Mapping[str, Project], run: int) -> Progress:
    while news := await events.undelivered(session.db, RUN_REPORT_JOB, run, str(session.id)):
        async with session.db.transaction() as tx:
            thread = await tx.get_one(SessionRow, session.id, with_for_update=True)
            row = await tx.get_one(RunRow, run, with_for_update=True)
            state, name = state_of(row), f"run:{run}"
            progress = await status_text.progress(tx, row, state, PIPELINES[state.request.pipeline].names)
            stop = (Button("Stop", f"stop {name}"),) if row.live else ()
            # A slice of an epic gets its report when its turn has come, at the end of the thread.
            is_in_line = row.live and not state.work.branch.origin and thread.focus != run
            if not is_in_line or await session.post_named(tx, name):
                is_transient = bool(row.live and not row.waits_for)
                await session.put(tx, name, Post(progress, buttons=stop, is_transient=is_transient))
            for event in news:
                await _announce(session, tx, project_of(row, projects), row, event)
                if event.ending or (event.question and event.question.kind is not Wait.PREREQUISITES):
                    thread.focus = run
            await events.advance_cursor(tx, RUN_REPORT_JOB, run, str(session.id), news[-1].number)
        yield
        await events.until_news(
            session.worker, run, news[-1].number, 0 if session.thread.platform == TERMINAL else EDIT_SECONDS
        )


async def _announce(session: Session, tx: Transaction, project: Project, row: RunRow, event: Event) -> None:
    name = cards.question_name(row.id, event.number)
    if question := event.question:
        heading, how = status_text.heading(row, question), status_text.how_to_answer(question, project.settings)
        title = clip(f"{heading}: {cards.subject(state_of(row).ticket.title)}", 140)
        await cards.show(session, tx, name, Post(event.text, title, note=how, buttons=_answers(row.id, question, name)))
    elif event.kind is EventKind.ANSWERED and event.answers:
        await session.disable_buttons(tx, cards.question_name(row.id, event.answers), event.text)
    elif event.kind is EventKind.DELAYED:
        await session.say(tx, event.text, name=f"run:{row.id}:delayed")
    elif ending := event.ending:
        again = Button("Extend", f"extend {name}") if ending.account else Button("Retry", f"retry {name}")
        is_done = state_of(row).model_copy(update={"ending": ending}).is_done  # the run may have gone on since
        post = Post(event.text, note=_REPLIES) if is_done else Post(event.text, buttons=(again,))
        await session.say(tx, post, name=name)


def _answers(run: int, question: Question, target: str) -> tuple[Button, ...]:
    if question.kind is Wait.APPROVAL:
        return cards.decision(target)
    if question.kind is Wait.PREREQUISITES:
        return (Button("Start anyway", f"waive {target}", Tone.DANGER), Button("Stop", f"stop run:{run}"))
    return tuple(cards.options(target, question.options))
