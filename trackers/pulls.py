"""This module holds what the adapters for pull requests do alike."""

from abc import ABC, abstractmethod

from core.errors import Refused
from trackers.api import Api, explained
from trackers.code_host import Credentials, PullDraft, PullRequest, PullState


class Pulls(ABC):
    _api: Api
    _git_user = "oauth2"

    @abstractmethod
    async def _from_branch(self, branch: str, *, only_open: bool) -> list[PullRequest]:
        """Return the branch's pull requests, without those from a fork's branch of the same name."""

    @abstractmethod
    async def _create(self, draft: PullDraft) -> PullRequest: ...

    async def credentials(self) -> Credentials | None:
        token = await self._api.sign_in()
        if not token:
            return None
        return Credentials(self._git_user, token)

    async def stack(self, id: str, *, on: str) -> None:  # noqa: B027
        """Do nothing, since on most hosts a stack is no more than its pull requests' targets."""

    async def find(self, branch: str) -> PullRequest | None:
        pulls = await self._from_branch(branch, only_open=False)
        return max(pulls, key=lambda pull: (pull.state is PullState.OPEN, int(pull.id)), default=None)

    async def open(self, draft: PullDraft) -> PullRequest:
        # Asked first, because the service would open a second one against another base.
        existing = await self._from_branch(draft.branch, only_open=True)
        if existing:
            return existing[0]
        try:
            with explained(f"No pull request from {draft.branch} to {draft.base} was opened."):
                return await self._create(draft)
        except Refused:  # which is also the answer to a repeat, when the first answer was lost
            existing = await self._from_branch(draft.branch, only_open=True)
            if not existing:
                raise
            return existing[0]
