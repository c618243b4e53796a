"""Lists what waits for one person across their threads, and then their work in progress."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import String, cast, or_, select

from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.posts import cards, needs, run_names
from chatbot.dialog.proposals import lifecycle
from chatbot.dialog.proposals.model import Status, proposal_in
from chatbot.dialog.session import RUN_REPORT_JOB, Session
from chatbot.platforms.chat import Chat
from core.errors import ThreadsmithError
from core.markdown import link, literal
from core.store.database import Transaction
from core.store.queue.worker import Worker
from core.store.tables import MessageRow, ProposalRow, RunRow, SessionRow, WatcherRow
from pipelines.project import Project
from pipelines.reporting import status_text
from pipelines.runs.service import Runs
from pipelines.runs.status import RunStatus
from pipelines.runs.view import RunView

NOTHING = "Nothing is waiting for you, and none of your work is in progress."
MOST_LINES = 10
_MOST_ROWS = 300
_CLOSED_DAYS = 14
_HOST_SECONDS = 1.5
"""Slack wants its acknowledgement within three seconds, and the home page is filled before it."""


@dataclass(frozen=True)
class _Item:
    session: Session
    text: str
    run: RunRow | None = None


class Overview:
    """Shows only projects that are open to the person, and of other people's threads only what needs them."""

    def __init__(self, worker: Worker, chat: Chat, projects: Mapping[str, Project], said: IncomingMessage) -> None:
        self._worker = worker
        self._chat = chat
        self._runs = Runs(worker, projects)
        self._said = said
        self._projects = {name: project for name, project in projects.items() if said.may_use(project)}
        self._spoke_in = SessionRow.id.in_(select(MessageRow.session).filter_by(author=said.person.id))

    async def text(self) -> str:
        """Return the two lists, or nothing if both are empty."""
        async with self._worker.db.reading() as reader:
            waiting, in_progress = await self._runs_of(reader)
            waiting += await self._drafts(reader)
        sections = (self._section("Waiting for you", waiting), self._section("In progress", in_progress))
        return "\n\n".join(filter(None, await asyncio.gather(*sections)))

    async def _runs_of(self, reader: Transaction) -> tuple[list[_Item], list[_Item]]:
        person = self._said.person.id
        trackers = [project.tracker.address for project in self._projects.values()]
        approves = [project.tracker.address for project in self._projects.values() if project.is_approver(person)]
        query = (
            select(RunRow, SessionRow, self._spoke_in)
            .join(WatcherRow, WatcherRow.run == RunRow.id)
            .join(SessionRow, cast(SessionRow.id, String) == WatcherRow.address)
            .where(WatcherRow.job == RUN_REPORT_JOB, SessionRow.platform == self._chat.platform)
            .where(RunRow.tracker.in_(trackers), or_(self._spoke_in, RunRow.tracker.in_(approves)))
            .where(or_(RunRow.status != RunStatus.CLOSED, RunRow.updated > time.time() - _CLOSED_DAYS * 86400))
            .order_by(RunRow.status == RunStatus.CLOSED, RunRow.id.desc())
        )
        waiting: dict[int, _Item] = {}
        in_progress: dict[int, _Item] = {}
        for row, thread, has_spoken in (await reader.execute(query.limit(_MOST_ROWS))).all():
            session = Session(self._worker, self._chat, thread, self._runs)
            if self._runs.project_of(row).name not in self._projects:
                continue
            need = await needs.current(reader, row)
            name = run_names.titled(session, row)
            if need and any(each.person == person for each in await needs.people(session, reader, row, need)):
                waiting[row.id] = _Item(session, f"{name} {need}", row)
            elif has_spoken and row.status != RunStatus.CLOSED:
                standing = need or f"is {status_text.describe(row, RunView(row).state)}"
                in_progress[row.id] = _Item(session, f"{name} {standing}", row)
        return list(waiting.values()), [item for id, item in in_progress.items() if id not in waiting]

    async def _drafts(self, reader: Transaction) -> list[_Item]:
        """Return the open drafts of the threads that the person is in. Nothing else shows that they may read one."""
        pending = select(SessionRow).join(ProposalRow, ProposalRow.session == SessionRow.id)
        pending = pending.where(ProposalRow.status == Status.PENDING, self._spoke_in).order_by(ProposalRow.id.desc())
        items = []
        for thread in (await reader.scalars(pending.limit(_MOST_ROWS))).all():
            session = Session(self._worker, self._chat, thread, self._runs)
            project = self._projects.get(session.state.project or "")
            row = await lifecycle.latest(session, reader, Status.PENDING)
            if row and project and self._said.may_approve(project):
                title = cards.subject(proposal_in(row).tickets[0].title)
                items.append(_Item(session, f"The draft “{literal(title)}” is waiting for approval"))
        return items

    async def _section(self, heading: str, items: list[_Item]) -> str:
        if not items:
            return ""
        lines = list(await asyncio.gather(*map(self._line, items[:MOST_LINES])))
        if len(items) > MOST_LINES:
            lines.append(f"and {len(items) - MOST_LINES} more")
        return "\n".join([f"**{heading}**\n", *(f"- {line}" for line in lines)])

    async def _line(self, item: _Item) -> str:
        parts = [item.text]
        address = await item.session.link()
        if address:
            parts.append(link("thread", address))
        if item.run:
            parts += [run_names.place(item.run), await self._ci_and_review(item.run)]
        return " · ".join(filter(None, parts))

    async def _ci_and_review(self, row: RunRow) -> str:
        work = RunView(row).state.work
        pull = work.delivery.pull
        repo = self._runs.project_of(row).repos.get(work.repo)
        if not (repo and pull and pull.url):
            return ""
        with suppress(ThreadsmithError, TimeoutError):
            async with asyncio.timeout(_HOST_SECONDS):
                pull = await repo.host.find(work.branch.name) or pull
                ci, verdict = await asyncio.gather(repo.host.ci(pull), repo.host.verdict(pull.id))
            return f"{ci or 'no CI result'} · {verdict or 'no review yet'}"
        return "CI and review could not be read"
