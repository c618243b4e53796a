"""The rest of the program uses the dialog through this module: messages come in, and jobs deal with them."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from sqlalchemy.exc import IntegrityError, NoResultFound

from chatbot.dialog import home, inbox
from chatbot.dialog.commands import immediate
from chatbot.dialog.dispatcher import Dispatcher
from chatbot.dialog.inbox import RateLimits
from chatbot.dialog.partner.turn_slots import TurnSlots
from chatbot.dialog.posts import delivery, experiment_reports, reminders, run_reports
from chatbot.dialog.posts.writer import PostWriter
from chatbot.dialog.session import (
    IMMEDIATE_JOB,
    POST_JOB,
    REMINDER_JOB,
    RUN_REPORT_JOB,
    TURN_JOB,
    Session,
    set_waiting_for,
)
from chatbot.platforms.chat import Chat, Deletion, Event, HomeOpened, Installed
from core.errors import ConfigError
from core.store.queue.job import EVENT_SECONDS, Job, Progress, Superseded, despite_outages
from core.store.queue.worker import Worker
from core.store.tables import SessionRow
from pipelines.experiments.state import REPORT_JOB
from pipelines.project import Project
from pipelines.runs.service import Runs


class Dialog:
    def __init__(self, worker: Worker, projects: Mapping[str, Project], chats: Sequence[Chat]) -> None:
        self._worker = worker
        self._projects = projects
        self._runs = Runs(worker, projects)
        self._limits = RateLimits()
        self._slots = TurnSlots()
        self._chats = {chat.platform: chat for chat in chats}
        take_turns = self._in_session(lambda session: self._dispatcher(session).advance())
        handle_immediate = self._in_session(lambda session: immediate.handle_immediate(session, projects))
        report = self._in_session(run_reports.report)
        self.jobs = (
            Job(TURN_JOB, take_turns, self._give_up_turn, deadline=1800),
            Job(IMMEDIATE_JOB, handle_immediate, self._give_up_immediate),
            Job(POST_JOB, self._in_session(delivery.deliver)),
            Job(RUN_REPORT_JOB, report),
            Job(REPORT_JOB, self._in_session(experiment_reports.report)),
            Job(REMINDER_JOB, self._in_session(reminders.remind)),
        )

    async def receive(self, message: Event) -> None:
        await self._worker.has_started.wait()
        if isinstance(message, Deletion):
            await inbox.receive_deletion(self._worker, message)
            return
        if isinstance(message, HomeOpened):
            await home.show(self._worker, self._chats[message.message.thread.platform], self._projects, message)
            return
        chat = self._chats[message.thread.platform]
        if isinstance(message, Installed):
            await home.welcome(self._worker, chat, message)
            return
        take_in = partial(inbox.receive, self._worker, chat, self._projects, self._limits, message)
        await despite_outages(take_in, EVENT_SECONDS)

    async def link(self, row: SessionRow) -> str | None:
        """Return the address that opens a thread, if its platform is configured and gives one."""
        if row.platform not in self._chats:
            return None
        return await Session(self._worker, self._chats[row.platform], row, self._runs).link()

    @asynccontextmanager
    async def _session(self, key: str) -> AsyncIterator[Session]:
        """Load a job's session. An operator may delete a thread at any moment, and its work then just ends."""
        db = self._worker.db
        try:
            row = await db.get(SessionRow, int(key))
            if row.platform not in self._chats:
                raise ConfigError(f"Thread {key} is on {row.platform}, which is not configured.")
            yield Session(self._worker, self._chats[row.platform], row, self._runs)
        except (NoResultFound, IntegrityError):
            if await db.has(SessionRow, int(key)):
                raise
            raise Superseded from None

    def _in_session(self, work: Callable[..., Progress]) -> Callable[[str], Progress]:
        """Make a job of work in a session. The job's key ends with its thread, and a run's number may come first."""

        async def job(key: str) -> Progress:
            *numbers, thread = key.split()
            async with self._session(thread) as session:
                async for _ in work(session, *map(int, numbers)):
                    yield

        return job

    def _dispatcher(self, session: Session) -> Dispatcher:
        return Dispatcher(session, self._projects, self._slots)

    async def _give_up_turn(self, key: str, why: str) -> None:
        with suppress(Superseded):
            async with self._session(key) as session:
                await self._dispatcher(session).give_up(why)

    async def _give_up_immediate(self, key: str, why: str) -> None:
        with suppress(Superseded):
            async with self._session(key) as session, session.db.transaction() as tx:
                await set_waiting_for(tx, await session.waiting_for(IMMEDIATE_JOB), None)
                await PostWriter(session, tx).say(f"I could not do that. {why}")
