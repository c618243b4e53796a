"""This module reads and writes Gitea's pull requests."""

from trackers.code_host import CodeHost, FailedCheck, PullDraft, PullRequest
from trackers.forge import ForgePulls, comment_in
from trackers.gitea.api import Gitea
from trackers.tracker import Comment


class GiteaPulls(Gitea, ForgePulls):
    _file_page = "src/commit"
    _draft_prefix = "WIP: "

    async def comments(self, id: str) -> list[Comment]:
        found = [(comment_in(raw), raw["id"]) for raw in await self._api.get(self._discussion(id))]
        async for review in self._api.each(f"{self._path(id)}/reviews"):
            if review["state"] == "PENDING":
                continue
            if review["body"]:
                found.append((comment_in(review, "review-"), 0))
            if review["comments_count"]:
                for raw in await self._api.get(f"{self._path(id)}/reviews/{review['id']}/comments"):
                    found.append((comment_in(raw, line=raw["position"] or raw["original_position"]), raw["id"]))
        # Times are whole seconds; discussion and line comments are numbered together.
        return [comment for comment, _ in sorted(found, key=lambda pair: (pair[0].created, pair[1]))]

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        return [
            FailedCheck(job["context"], job["description"])
            async for job in self._api.each(f"commits/{pull.head}/status", within="statuses")
            if job["status"] in ("failure", "error")
        ]

    async def _from_branch(self, branch: str, *, only_open: bool) -> list[PullRequest]:
        """Find the branch's pull request.

        Gitea cannot filter by branch, so the first that is found will do. `label` keeps a deleted one's name.
        """
        states = ["open"] if only_open else ["open", "closed"]
        for state in states:
            async for pull in self._api.each("pulls", state=state):
                if pull["head"]["label"] == branch and pull["head"]["repo_id"] == pull["base"]["repo_id"]:
                    return [self._pull(pull)]
        return []

    async def _create(self, draft: PullDraft) -> PullRequest:
        branches = {"head": draft.branch, "base": draft.base}
        return self._pull(await self._api.send("POST", "pulls", branches | self._text(draft)))


code_host: type[CodeHost] = GiteaPulls
