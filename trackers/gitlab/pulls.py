"""This module reads and writes GitLab's merge requests."""

from typing import Any
from urllib.parse import quote

from trackers.api import at
from trackers.code_host import CodeHost, FailedCheck, PullDraft, PullRequest, PullState
from trackers.forge import ForgePulls
from trackers.gitlab.api import GitLab
from trackers.tracker import Delivery

_ENDED = {"merged": PullState.MERGED, "closed": PullState.CLOSED}


class GitLabPulls(GitLab, ForgePulls):
    _collection = "merge_requests"
    _feature = "repository_access_level"
    _file_page = "-/blob"
    _until_line = "-"
    _draft_prefix = "Draft: "

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        jobs = await self._jobs(pull.head)
        pipeline = (await self._api.get(self._path(pull.id))).get("head_pipeline")
        # A merged results pipeline runs on a trial merge, which counts if it was made from this commit.
        if str(at(pipeline, "ref")).endswith(f"/{pull.id}/merge"):
            trial = await self._api.get(f"repository/commits/{pipeline['sha']}")
            if pull.head in trial["parent_ids"]:
                jobs += await self._jobs(trial["id"])
        latest = {job["name"]: job for job in sorted(jobs, key=lambda job: job["id"])}
        return [
            FailedCheck(name, job.get("description") or job["status"])
            for name, job in latest.items()
            if job["status"] in ("failed", "canceled") and not job.get("allow_failure")
        ]

    async def ask_to_review(self, id: str, reviewer: str) -> None:
        asked = [each["id"] for each in (await self._api.get(self._path(id))).get("reviewers") or ()]
        await self._edit(id, {"reviewer_ids": [*asked, await self._user_number(reviewer)]})

    def pulls_in(self, delivery: Delivery, secret: str) -> list[str]:
        return self._subjects(delivery, secret, "merge_request")

    async def _from_branch(self, branch: str, *, only_open: bool) -> list[PullRequest]:
        state = "opened" if only_open else "all"
        pulls = []
        async for raw in self._api.each("merge_requests", source_branch=branch, state=state):
            if raw["source_project_id"] != raw["target_project_id"]:
                continue
            head = raw["sha"] or ""
            if not head and raw["state"] not in _ENDED:  # a new one may not know its commit yet
                head = await self._tip(branch)
            pulls.append(_pull(raw, head))
        return pulls

    async def _create(self, draft: PullDraft) -> PullRequest:
        head = await self._tip(draft.branch)  # some versions would take a branch that does not exist
        branches = {"source_branch": draft.branch, "target_branch": draft.base}
        return _pull(await self._api.send("POST", "merge_requests", branches | self._text(draft)), head)

    async def _tip(self, branch: str) -> str:
        return str((await self._api.get(f"repository/branches/{quote(branch, safe='')}"))["commit"]["id"])

    async def _jobs(self, commit: str) -> list[Any]:
        return await self._api.all(f"repository/commits/{commit}/statuses")


def _pull(raw: Any, head: str) -> PullRequest:
    return PullRequest(str(raw["iid"]), raw["web_url"], _ENDED.get(raw["state"], PullState.OPEN), raw["draft"], head)


code_host: type[CodeHost] = GitLabPulls
