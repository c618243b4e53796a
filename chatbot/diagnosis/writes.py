"""These trials make the writes that a run makes, on the real services, read them back and clean up."""

import asyncio
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import select

from chatbot.diagnosis.findings import Check, Report
from chatbot.platforms import configured, platform
from chatbot.platforms.chat import Post, Thread
from chatbot.platforms.trial import TrialChat
from core.errors import ConfigError, Refused, Unclear
from core.markdown import fenced
from core.store.database import Database
from core.store.tables import SessionRow
from pipelines.project import repos_of
from pipelines.settings import ALL_CHANNELS, ProjectSettings
from sandbox import changes
from trackers.code_host import PullDraft, PullState
from trackers.providers import LOCAL, tracker_for
from trackers.tracker import Comment, NewTicket, Query
from trackers.trial import TrialHost

_PURPOSE = "`threadsmith doctor --write` made this to try its access. Nobody needs to act on it."
_CODE = 'steps:\n  - say: "größer <b> & 日本語 *so*"'


class Trial(ABC):
    """A trial is a row of steps, each of which needs the last. Whatever they made is cleaned up, however they end."""

    def __init__(self, name: str, report: Report) -> None:
        self._name = name
        self._report = report
        self._mark = secrets.token_hex(16)
        self._tag = self._mark[:8]
        self._title = f"Threadsmith doctor {self._tag}"
        self._undo = AsyncExitStack()

    async def run(self) -> None:
        async with self._undo:
            is_sound = True
            for name, step in self._steps().items():
                if is_sound:
                    is_sound = await self._report.run(f"{self._name} {name}", step)
                else:
                    self._report.add(f"{self._name} {name}", False, "It was not tried, since the step before failed.")

    @abstractmethod
    def _steps(self) -> dict[str, Check]: ...

    def _afterwards(self, what: str, clean_up: Check) -> None:
        async def explained() -> str:
            try:
                return await clean_up()
            except Exception as error:  # whatever failed, the user must learn what is left
                raise Refused(f"{error} Remove or close {what} by hand.") from error

        self._undo.push_async_callback(self._report.run, f"{self._name} clean-up", explained)

    def _ours(self, comments: Sequence[Comment]) -> str:
        return "".join(comment.body for comment in comments if comment.mark == self._mark)


class TicketTrial(Trial):
    def __init__(self, name: str, report: Report, project: ProjectSettings) -> None:
        super().__init__(name, report)
        self._project = project

    def _steps(self) -> dict[str, Check]:
        return {"ticket": self._file, "ticket comment": self._comment}

    async def _file(self) -> str:
        db = Database()
        if self._project.tracker.type == LOCAL:
            await self._undo.enter_async_context(db)
        self._tracker = tracker_for(self._project.tracker, db)
        draft = NewTicket(self._title, f"{_PURPOSE}\n\n{fenced(_CODE, 'yaml')}")
        try:
            self._id = (await self._tracker.create(draft, self._mark)).id
        except Unclear:
            self._afterwards(f"any ticket called {self._title!r}", self._close_if_filed)
            raise
        self._afterwards(f"ticket {self._id}", self._close)
        read = await self._tracker.read(self._id)
        _expect(read.title == self._title and _CODE in read.body, "The ticket's text")
        _expect(read.mark == self._mark, "The mark that keeps a ticket from being filed twice")
        await self._tracker.changes(self._id)
        return f"Ticket {self._id} was filed, and read back with its code block, its mark and its history."

    async def _comment(self) -> str:
        comment = await self._tracker.comment(self._id, "A comment.", self._mark)
        _expect("A comment." in self._ours(await self._tracker.comments(self._id)), "The comment")
        await self._tracker.edit_comment(self._id, comment, "An edited comment.", self._mark)
        _expect("An edited" in self._ours(await self._tracker.comments(self._id)), "The edited comment")
        return "A comment was added and edited, and read back each time."

    async def _close_if_filed(self) -> str:
        recent = await self._tracker.search(Query(updated_since=datetime.now(UTC) - timedelta(minutes=10)))
        filed = next((ticket for ticket in recent if ticket.mark == self._mark), None)
        if filed is None:
            raise Unclear("The ticket was not found, but may yet appear.")
        self._id = filed.id
        return await self._close()

    async def _close(self) -> str:
        await self._tracker.close(self._id, self._project.done_status)
        _expect(not (await self._tracker.read(self._id)).is_open, "The ticket's closing")
        return f"Ticket {self._id} is closed."


class CodeTrial(Trial):
    def __init__(self, name: str, report: Report, project: ProjectSettings, at: int) -> None:
        super().__init__(name, report)
        repo = repos_of(project)[at]
        self._mirror = repo.mirror
        self._host = repo.host
        # Named as a run's branch is, so that it meets the same rules.
        self._branch = f"{project.branch_prefix or 'fix/'}threadsmith-doctor-{self._tag}"

    def _steps(self) -> dict[str, Check]:
        if not isinstance(self._host, TrialHost):
            return {"branch": self._push}
        return {"branch": self._push, "pull request": partial(self._open, self._host)}

    async def _push(self) -> str:
        self._undo.push_async_callback(self._mirror.close)
        await self._mirror.refresh()
        if self._mirror.clashing_branch(self._branch):
            self._branch = self._branch.replace("/", "-")
        base = await self._mirror.latest()
        files = changes.with_files(base, {f"threadsmith-doctor-{self._tag}.md": f"{_PURPOSE}\n".encode()})
        commit = changes.commit(files, base, f"{self._title} [skip ci]", datetime.now(UTC)).commit
        self._afterwards(f"the branch {self._branch}", self._delete_branch)
        await self._mirror.push(commit, self._branch)
        await self._mirror.refresh()
        _expect(self._mirror.tip(self._branch) == commit, "The branch")
        return f"{self._branch} was pushed and fetched back."

    async def _open(self, host: TrialHost) -> str:
        draft = PullDraft(self._branch, self._mirror.base_branch, self._title, _PURPOSE, is_draft=True)
        self._afterwards(f"the pull request from {self._branch}", partial(self._close_pull, host))
        id = (await host.open(draft)).id
        await host.update(id, replace(draft, body=f"{_PURPOSE}\n\nAn edit."))
        read = await host.details(id)
        _expect(read.pull.is_draft and read.text.title == self._title, "The draft pull request")
        _expect("An edit." in read.text.body, "The edited description")
        await host.comment(id, "A comment.", self._mark)
        _expect("A comment." in self._ours(await host.comments(id)), "The comment")
        await host.verdict(id)
        await host.ci(read.pull)
        return f"Draft {id} was opened, edited and commented on, and read back with its reviews and CI results."

    async def _close_pull(self, host: TrialHost) -> str:
        pull = await host.find(self._branch)
        if pull is None:
            return "No pull request is left."
        await host.close(pull.id)
        _expect((await host.details(pull.id)).pull.state is PullState.CLOSED, "The pull request's closing")
        return f"Pull request {pull.id} is closed."

    async def _delete_branch(self) -> str:
        await self._mirror.refresh()
        if self._mirror.tip(self._branch) is None:
            return "No branch is left."
        await self._mirror.delete(self._branch)
        await self._mirror.refresh()
        _expect(self._mirror.tip(self._branch) is None, "The branch's deletion")
        return f"{self._branch} is deleted."


class ChatTrial(Trial):
    def __init__(self, report: Report, chat: TrialChat, channel: str) -> None:
        super().__init__(chat.platform, report)
        self._chat = chat
        self._channel = channel

    def _steps(self) -> dict[str, Check]:
        return {"message": self._post}

    async def _post(self) -> str:
        self._undo.push_async_callback(self._chat.disconnect)
        channel = Thread(self._chat.platform, "", self._channel, "", await self._route())
        try:
            id = await self._chat.post(channel, Post(f"{_PURPOSE} first{self._tag}"), self._mark)
        except Unclear as error:
            raise Unclear(f"{error} If a message appeared in {self._channel}, delete it by hand.") from error
        thread = replace(channel, id=id)
        self._afterwards(f"the message in {self._channel}", partial(self._delete, thread))
        _expect(f"first{self._tag}" in await self._chat.stored(thread), "The message")
        await self._chat.update(thread, id, Post(f"{_PURPOSE} edited{self._tag}"))
        _expect(f"edited{self._tag}" in await self._chat.stored(thread), "The edited message")
        return f"A message was posted in {self._channel} and edited, and read back each time."

    async def _route(self) -> str:
        if not self._chat.needs_route:
            return ""
        here = select(SessionRow).filter_by(platform=self._chat.platform, channel=self._channel)
        async with Database() as db:
            latest = await db.first(here.where(SessionRow.route != "").order_by(SessionRow.id.desc()))
        return latest.route if latest else ""

    async def _delete(self, thread: Thread) -> str:
        await self._chat.delete(thread, thread.id)
        return "The message is deleted."


async def try_writes(name: str, project: ProjectSettings, channels: Sequence[str], report: Report) -> None:
    """Run every trial of one project, side by side. `channels` stands in for the project's own."""
    trials: list[Trial] = [TicketTrial(name, report, project)]
    try:
        for at in range(len(project.repos)):
            trials.append(CodeTrial(f"{name} repository {at + 1}".removesuffix(" 1"), report, project, at))
        trials += _chat_trials(project, channels, report)
    except ConfigError as error:
        report.add(f"{name} writes", False, str(error))
    await asyncio.gather(*(trial.run() for trial in trials))


def _chat_trials(project: ProjectSettings, named: Sequence[str], report: Report) -> list[Trial]:
    """Return a trial for each platform, in the first of its channels that is named, or else that the project has."""
    made = [platform(name).from_env() for name in configured()]
    chats = [chat for chat in made if isinstance(chat, TrialChat)]
    trials: list[Trial] = []
    for chat in chats:
        channels = [each for each in named or project.channels if each.startswith(chat.channel_prefixes)]
        trials += [ChatTrial(report, chat, channel) for channel in channels[:1]]
    lists_none = project.lacks_channels or ALL_CHANNELS in project.channels
    if len(trials) < len(named) or (chats and lists_none and not trials):
        advice = "Give --channel the id of one channel for each platform that is set up, such as C0123456."
        report.add("chat message", False, f"It was not tried. {advice}")
    return trials


def _expect(is_as_written: bool, what: str) -> None:
    if not is_as_written:
        raise Refused(f"{what} did not read back as it was written. Please report this, with these lines.")
