"""Reports a run in its thread: one post shows its progress, and each question and ending has a post of its own."""

from chatbot.dialog.posts import cards, epic_reports
from chatbot.dialog.posts.writer import PostWriter, post_named
from chatbot.dialog.session import RUN_REPORT_JOB, Session
from chatbot.platforms.chat import Button, Post, Tone
from core.markdown import clip, link
from core.store.database import Transaction
from core.store.queue.job import Progress
from core.store.tables import RunRow, SessionRow
from pipelines.project import TERMINAL, Project
from pipelines.reporting import epic_board, status_text
from pipelines.runs.events import Event, EventKind
from pipelines.runs.outcomes import Question, Wait
from pipelines.runs.status import ACTIVE, LIVE
from pipelines.runs.view import RunView
from pipelines.specs.ticket_fields import reference

EDIT_SECONDS = 3

REPLIES_NOTE = "Replies here go to this run. To ask me something instead, start with `ask:`."


def summary(row: RunRow) -> str:
    state = RunView(row).state
    return f"Run {row.id} for {link(reference(row.ticket), state.ticket.url)} is {status_text.describe(row, state)}."


async def for_partner(session: Session) -> list[str]:
    """Return how the thread's latest runs stand, for the design partner to read."""
    async with session.db.reading() as reader:
        rows = (await session.runs(reader))[:10]
    lines = []
    for row in rows:
        ending = RunView(row).state.position.ending
        why = ending.why if ending else ""
        lines.append(clip(f"{summary(row)} {why}", 2000))
    return lines


async def report(session: Session, run: int) -> Progress:
    watcher = session.run_service.watcher(run, RUN_REPORT_JOB, str(session.id))
    while news := await watcher.undelivered():
        async with session.db.transaction() as tx:
            thread = await tx.get_one(SessionRow, session.id, with_for_update=True)
            row = await tx.get_one(RunRow, run, with_for_update=True)
            board = await epic_board.board_with(tx, row)
            if board:
                await epic_reports.show(session, tx, board)
            is_on_board = board is not None and thread.focus != run  # a run that is spoken to answers for itself
            if board is None or await post_named(session, tx, f"run:{run}"):
                await _show_progress(session, tx, row)
            for event in news:
                if is_on_board and epic_board.is_routine(row, event):
                    continue
                await _announce(session, tx, session.run_service.project_of(row), row, event)
                if event.ending or (event.question and event.question.kind is not Wait.PREREQUISITES):
                    thread.focus = run
            await watcher.advance_cursor(tx, news[-1].number)
        yield
        await watcher.until_news(news[-1].number, 0 if session.thread.platform == TERMINAL else EDIT_SECONDS)


async def _show_progress(session: Session, tx: Transaction, row: RunRow) -> None:
    view = RunView(row)
    name = f"run:{row.id}"
    text = await status_text.progress(tx, row, view.state, view.steps)
    stop = (Button("Stop", f"stop {name}"),) if row.status in LIVE else ()
    await PostWriter(session, tx).put(name, Post(text, buttons=stop, is_transient=row.status in ACTIVE))


async def _announce(session: Session, tx: Transaction, project: Project, row: RunRow, event: Event) -> None:
    name = cards.question_name(row.id, event.number)
    question = event.question
    if question:
        heading = status_text.heading(row, question)
        how = status_text.how_to_answer(question, project.settings)
        title = clip(f"{heading}: {cards.subject(RunView(row).state.ticket.title)}", 140)
        await PostWriter(session, tx).show_card(
            name, Post(event.text, title, note=how, buttons=_answers(row.id, question, name))
        )
    elif event.kind is EventKind.ANSWERED and event.answers:
        await PostWriter(session, tx).disable_buttons(cards.question_name(row.id, event.answers), event.text)
    elif event.kind is EventKind.DELAYED:
        await PostWriter(session, tx).say(event.text, name=f"run:{row.id}:delayed")
    elif event.ending:
        ending = event.ending
        again = Button("Extend", f"extend {name}") if ending.account else Button("Retry", f"retry {name}")
        state = RunView(row).state
        state.position.ending = ending  # the run may have gone on since
        is_done = state.is_done
        post = Post(event.text, note=REPLIES_NOTE) if is_done else Post(event.text, buttons=(again,))
        await PostWriter(session, tx).say(post, name=name)


def _answers(run: int, question: Question, target: str) -> tuple[Button, ...]:
    if question.kind is Wait.APPROVAL:
        return cards.decision(target)
    if question.kind is Wait.PREREQUISITES:
        return (Button("Start anyway", f"waive {target}", Tone.DANGER), Button("Stop", f"stop run:{run}"))
    return tuple(cards.options(target, question.options))
