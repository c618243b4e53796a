"""This module defines what Threadsmith needs from the service that holds a repository.

The rules of `trackers.tracker` apply.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from trackers.progress import Ci, Verdict
from trackers.tracker import Comment, Delivery


@dataclass(frozen=True)
class Credentials:
    """These credentials sign git in over HTTP."""

    user: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class Account:
    """The host credits commits with this name and address to the token's account."""

    name: str
    email: str


@dataclass(frozen=True)
class PullDraft:
    branch: str
    base: str
    title: str
    body: str
    is_draft: bool = False
    keeps_title: bool = False
    """The title is a person's, so an update sends it exactly as it is."""
    keeps_body: bool = False
    """The description is a person's, so an update leaves it alone."""
    ticket_url: str = ""
    """A host that links pull requests to its own tickets does so when it opens one."""


@dataclass(frozen=True)
class PullText:
    title: str
    """Without the prefix that marks a draft."""
    body: str


class PullState(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


@dataclass(frozen=True)
class PullRequest:
    id: str
    url: str
    state: PullState
    is_draft: bool
    head: str
    """The commit at the tip of its branch."""
    base: str = ""
    """The branch that it is aimed at. Empty for a plain branch."""


@dataclass(frozen=True)
class PullDetails:
    """Anyone's pull request, with what git needs to show its diff."""

    pull: PullRequest
    text: PullText
    base: str = ""
    """A commit of its target from before any merge of it. Empty where the host has none."""
    ref: str = ""
    """The ref that reaches its head, also when that is in a fork or its branch was deleted."""


@dataclass(frozen=True)
class FailedCheck:
    """One of the host's own CI jobs has failed."""

    name: str
    summary: str = ""
    url: str = ""
    """Its page, for people."""
    job: str = ""
    """What `CodeHost.check_log` finds it by. Empty if the host keeps no more than the summary."""


@dataclass(frozen=True)
class CheckLog:
    text: str = ""
    """The job's whole log, as the host keeps it."""
    annotations: tuple[str, ...] = ()


class CodeHost(Protocol):
    type: str

    @property
    def description_limit(self) -> int:
        """Return the longest Markdown that `open` and `update` take whole. The caller puts the rest in a comment."""

    def permalink(self, commit: str, path: str, first: int, last: int) -> str | None: ...

    async def credentials(self) -> Credentials | None:
        """Return credentials that are valid now, or None if no token is configured.

        An app's token is renewed near its end.
        """

    async def account(self) -> Account | None:
        """Return the token's account, or None where there are no accounts. A hidden address stays hidden."""

    async def open(self, draft: PullDraft) -> PullRequest:
        """Open a pull request, or return the open one that the branch already has."""

    async def ask_to_review(self, id: str, reviewer: str) -> None:
        """Add one reviewer to those that the pull request has."""

    async def find(self, branch: str) -> PullRequest | None:
        """Return the branch's open pull request, or else its latest, also after the branch was deleted."""

    async def details(self, id: str) -> PullDetails: ...

    async def pull_of(self, commit: str) -> str | None:
        """Return the id of the pull request that brought a commit, given in full. A merged one comes first."""

    async def text(self, id: str) -> PullText | None:
        """Return the title and the whole description as the service holds them. None where it keeps no text."""

    async def update(self, id: str, draft: PullDraft) -> None:
        """Replace the title, the description and whether it is a draft."""

    async def retarget(self, id: str, base: str) -> None:
        """Aim an open pull request at another branch."""

    async def stack(self, id: str, *, on: str) -> None:
        """Put a pull request on top of the one that it is aimed at, where the host has stacks. It is safe to repeat."""

    async def ci(self, pull: PullRequest) -> Ci | None:
        """Return how CI stands on the pull request's tip, or None if no job has reported."""

    async def verdict(self, id: str) -> Verdict | None:
        """Return what the reviewers have decided, or None if none has."""

    async def comments(self, id: str) -> list[Comment]:
        """Return discussion, reviews and line comments, oldest first, without system notes.

        Ids are unique among them.
        """

    async def comment(self, id: str, body: str, mark: str) -> str: ...

    async def reply(self, id: str, thread: str, body: str, mark: str) -> str:
        """Comment in the thread that a `Comment.thread` names."""

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        """Return the jobs whose latest result on the pull request's tip is a failure. A cancelled job is none."""

    async def failed_on(self, commit: str) -> list[FailedCheck]:
        """Return the same for a commit of a target branch, under the names that its pull requests' jobs have."""

    async def check_log(self, check: FailedCheck) -> CheckLog: ...

    async def can_write(self, user: str) -> bool: ...

    async def is_public(self) -> bool: ...

    async def is_private(self) -> bool:
        """Return whether only its members can read it.

        One that is open to a whole company is neither this nor public.
        """

    def pulls_in(self, delivery: Delivery, secret: str) -> list[str]:
        """Return the ids of this repository's pull requests that a webhook names.

        It refuses as `Tracker.tickets_in` does.
        """
