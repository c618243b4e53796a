"""This module shows runs in the terminal as they go, and asks their questions where there is someone to ask."""

import sys
from collections.abc import Sequence

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from chatbot.app import App
from chatbot.cli.keyboard import read_line
from chatbot.platforms.terminal import rendered
from core.errors import Refused
from core.home import login
from core.markdown import plain
from core.store.tables import RunRow
from pipelines.project import TERMINAL, Person
from pipelines.reporting import status_text
from pipelines.runs.command_parser import parse_run_command
from pipelines.runs.commands import Answer, Message
from pipelines.runs.events import Event, EventKind
from pipelines.runs.outcomes import Question, Wait
from pipelines.runs.status import ENDED, PARKED
from pipelines.runs.view import RunView

NOT_SUCCESSFUL = 1
WAITING = 3


def operator() -> Person:
    return Person(f"{TERMINAL}:{login()}", login())


async def follow(app: App, runs: Sequence[tuple[int, int]]) -> int:
    """Follow the runs, and return the exit code. Each is given with the last event that need not be shown."""
    console = Console()
    codes = [await _follow(app, console, run, seen) for run, seen in runs]
    await app.worker.until_idle()
    if NOT_SUCCESSFUL in codes:
        return NOT_SUCCESSFUL
    return max(codes)


async def _follow(app: App, console: Console, run: int, seen: int) -> int:
    """Follow one run. A question is shown only once the run rests on it, since an older one may no longer be true."""
    shown = 0
    while True:
        async with app.db.reading() as reader:
            row = await reader.get_one(RunRow, run)
            news = [event for event in await app.runs.events_after(reader, run, seen) if event.number <= row.events]
            cost = await status_text.cost(reader, row) if news else ""
        for event in news:
            _show(console, row, event, cost)
        seen = row.events
        state = RunView(row).state
        if row.status in ENDED:
            if state.position.ending and state.position.ending.outcome.is_successful:
                return 0
            return NOT_SUCCESSFUL
        question = state.position.question
        if row.status not in PARKED or not question:
            await _keep_going(app, row)
            continue
        if question.kind is Wait.PREREQUISITES and await _may_yet_start(app, row):
            continue
        if shown != question.number:
            shown = question.number
            console.print(Panel(rendered(question.in_full), title=Text(plain(status_text.heading(row, question)))))
        if question.kind is Wait.PREREQUISITES or not await _ask(app, console, run, question):
            console.print(rendered(f"Run {run} is waiting. {status_text.by_command(run, question.kind)}"))
            return WAITING


async def _may_yet_start(app: App, row: RunRow) -> bool:
    """Return whether work in this process, such as on the slice below, may still let a waiting slice start."""
    if await app.worker.backlog.has_work():
        await app.worker.pause(f"events:{row.id}", 0.2)
        return True
    return (await app.db.get(RunRow, row.id)).version != row.version


async def _keep_going(app: App, row: RunRow) -> None:
    await app.worker.pause(f"events:{row.id}", 0.2)
    if row.lane != app.worker.lane:
        async with app.db.transaction() as tx:
            await app.runs.adopt(tx, row.id)


def _show(console: Console, row: RunRow, event: Event, cost: str) -> None:
    if event.kind is EventKind.STEP:
        names = RunView(row).steps
        step = f"[{names.index(event.text) + 1}/{len(names)}] {event.text}"
        console.print(Text(f"{step:<24} {status_text.doing(event.text):<39} {cost}"))
    elif event.kind not in (EventKind.MESSAGE, EventKind.QUESTION):
        console.print(rendered(event.text))


async def _ask(app: App, console: Console, run: int, question: Question) -> bool:
    if not sys.stdin.isatty():
        return False
    console.print(rendered(f"{status_text.HOW_TO_ANSWER[question.kind]} An empty line leaves it waiting."))
    line = await read_line("> ")
    if not line:
        return False
    command = parse_run_command(line, question.number)
    if isinstance(command, Message):
        command = Answer(question.number, command.text)
    try:
        async with app.db.transaction() as tx:
            await app.runs.apply(tx, run, command, operator())
    except Refused as error:
        console.print(rendered(str(error)))
    return True
