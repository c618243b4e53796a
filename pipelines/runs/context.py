"""What a step works with: one run's state, its code and its conversations."""

import asyncio
import re
from collections.abc import Sequence
from functools import lru_cache

from agent.code_tools import CodeTools
from agent.conversation import Conversation
from agent.messages import Part
from core.errors import ConfigError, Refused
from core.store.database import Database
from core.store.outbox import Outbox
from core.store.tables import ApprovalRow, RunRow
from pipelines.pipeline import Pipeline
from pipelines.project import Person, Project, Repo
from pipelines.runs.events import Event
from pipelines.runs.plan import Plan
from pipelines.runs.queries import state_of
from pipelines.runs.state import RunState
from pipelines.specs.phase_spec import PhaseSpec, read_spec
from pipelines.verification import change_policy
from sandbox import changes
from sandbox.dependencies import Dependencies
from sandbox.source import Source

_read_spec = lru_cache(maxsize=16)(read_spec)


class Run:
    """Changes made here are stored together, once the step returns."""

    def __init__(self, row: RunRow, pipeline: Pipeline, project: Project, db: Database, outbox: Outbox) -> None:
        self.id, self.ticket = row.id, row.ticket
        self.state = state_of(row)
        self.pipeline, self.project, self.db, self.outbox = pipeline, project, db, outbox
        self.settings = project.settings
        self.budget_key = f"run:{row.id}"
        self.workspace = f"{row.id} {row.created}"
        self.patch = row.changes
        self.installed: Dependencies | None = None
        """What the coder's workspace has."""
        self.messages: list[Event] = []
        """What people have said that no step has read yet."""
        self.events: list[Event] = []
        self.approvals: list[ApprovalRow] = []
        self.used: dict[str, Conversation] = {}
        self.background: dict[str, str] = {}
        """Derived from the source, so kept only in memory."""
        self.screenings: dict[str, change_policy.Screening] = {}
        """The latest, under all that it depends on."""
        self._theirs: dict[tuple[str, str], Source] = {}
        self._conversations: dict[str, Conversation] = {}
        self._sources: dict[str, Source] = {}
        self._head: Source | None = None

    @property
    def repo(self) -> Repo:
        if self.state.work.repo not in self.project.repos:
            raise ConfigError(f"{self.state.work.repo} is no longer among the repos of project {self.project.name}.")
        return self.project.repos[self.state.work.repo]

    @property
    def spec(self) -> PhaseSpec | None:
        return _read_spec(self.state.ticket.spec) if self.state.ticket.spec else None

    @property
    def plan(self) -> Plan:
        """The approved plan. Nothing that codes or delivers gets past this without one."""
        if not (self.state.planning.plan and self.state.is_approved):
            raise Refused("The plan is not approved, so nothing is coded or pushed. Start a new run.")
        return self.state.planning.plan

    def approve_headless(self) -> None:
        person = Person(self.state.request.requester_id, f"{self.state.request.requester}, with --headless")
        self.approvals.append(approve(self.state, self.id, self.project.name, person))

    async def at(self, commit: str) -> Source:
        """A commit of the repository. On a machine that has not seen it yet, it is fetched."""
        if commit not in self._sources:
            self._sources[commit] = await self.repo.mirror.having(commit)
        return self._sources[commit]

    async def head(self) -> Source:
        """The work as it stands."""
        if self._head is None:
            self._head = await asyncio.to_thread(changes.apply, await self.at(self.state.work.branch.tip), self.patch)
        return self._head

    async def our_commits(self) -> list[str]:
        """Return the ids of the runs' own commits. Where none were stored, they are worked out once."""
        if self.state.work.branch.pushed_commits is None:
            base, tip = await self.at(self.state.work.branch.base), await self.at(self.state.work.branch.tip)
            self.state.work.branch.pushed_commits = changes.committed_by_us(base, tip)
        return self.state.work.branch.pushed_commits

    async def without_bot_commits(self) -> Source:
        """The branch as it would be without any run's work. Changes are judged against this, so that a draft which
        was pushed earlier is not taken for given."""
        if (key := (self.state.work.branch.base, self.state.work.branch.tip)) not in self._theirs:
            base, tip = await self.at(self.state.work.branch.base), await self.at(self.state.work.branch.tip)
            undone = await asyncio.to_thread(changes.before_our_commits, base, tip, await self.our_commits())
            real = {path: entry for path, entry in undone.items() if not path.startswith(change_policy.OURS)}
            self._theirs[key] = changes.with_files(tip, real)
        return self._theirs[key]

    async def save_changes(self, head: Source, *, on: str | None = None) -> None:
        """Make this the work as it stands, to be stored as changes to the branch's tip."""
        if on or head.commit != (await self.head()).commit:
            self.state.work.branch.tip = on or self.state.work.branch.tip
            self.patch = await asyncio.to_thread(changes.patch, await self.at(self.state.work.branch.tip), head)
            self._head = None if on else head

    async def reading(self) -> CodeTools:
        reading = CodeTools({self.state.work.repo: await self.at(self.state.work.branch.origin)}, self.project.index)
        reading.sources[self.state.work.repo] = await self.head()
        return reading

    def take_messages(self) -> list[str]:
        """People's unread messages, which from now on count as read."""
        texts = [message.text for message in self.messages]
        self.state.inbox.heard = self.messages[-1].number if self.messages else self.state.inbox.heard
        self.state.inbox.said += texts
        self.state.inbox.remarks += [
            message.remark for message in self.messages if self.state.work.delivery.pull and message.remark
        ]
        self.messages = []
        return texts

    async def conversation(self, name: str) -> Conversation | None:
        if name not in self._conversations and (
            stored := await Conversation.load(self.db, f"{self.budget_key}:{name}")
        ):
            self._conversations[name] = stored
        return self._conversations.get(name)

    def use(self, name: str, conversation: Conversation) -> Conversation:
        """Have the conversation stored with this step."""
        self._conversations[name] = self.used[name] = conversation
        return conversation

    async def ticket_parts(self) -> Sequence[Part]:
        """The ticket as it was fetched: its text first, then its attachments."""
        stored = await self.conversation("ticket")
        return stored.entries[0].parts if stored else ()

    async def ticket_text(self) -> str:
        """The ticket's title and words without their framing, to search the code with."""
        stored = await self.conversation("ticket")
        words = re.sub(r"(?m)^</?[a-z_]+( .*)?>$", "", stored.entries[0].text if stored else "")
        return f"{self.state.ticket.title}\n{words}"[:20_000]


def approve(state: RunState, run: int, project: str, by: Person) -> ApprovalRow:
    """Approve the present plan. Returns the record of that, to be stored with the state."""
    assert state.planning.plan
    state.planning.approved_digest, state.planning.approved_by = state.planning.plan.fingerprint, by.name
    state.work.evidence.left_out = {
        path: why for path, why in state.work.evidence.left_out.items() if path not in state.planning.plan.paths
    }
    return ApprovalRow(
        project=project, subject=f"run:{run}", what=f"plan {state.planning.approved_digest}", person=by.id
    )
