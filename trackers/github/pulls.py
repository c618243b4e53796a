"""This module reads and writes GitHub's pull requests."""

import asyncio
from dataclasses import replace

from core.errors import Refused
from trackers.code_host import CodeHost, FailedCheck, PullDraft, PullRequest
from trackers.forge import ForgePulls, comment_in
from trackers.github.api import GitHub
from trackers.tracker import Comment

_NO_FAILURE = ("success", "neutral", "skipped", "pending", None)


class GitHubPulls(GitHub, ForgePulls):
    _git_user = "x-access-token"
    _draft_prefix = "[Draft] "  # only on plans that have no draft state for private repositories

    async def update(self, id: str, draft: PullDraft) -> None:
        pull = await self._edit(id, self._text(replace(draft, is_draft=False)))
        if pull.get("draft") and not draft.is_draft:
            await self._mutate("markPullRequestReadyForReview", pull["node_id"])
        elif draft.is_draft and not pull.get("draft"):
            try:
                await self._mutate("convertPullRequestToDraft", pull["node_id"])
            except Refused:
                await self._edit(id, self._text(draft))

    async def comments(self, id: str) -> list[Comment]:
        paths = {
            "": self._discussion(id),
            "review-": f"{self._path(id)}/reviews",
            "line-": f"{self._path(id)}/comments",
        }
        lists = await asyncio.gather(*map(self._api.all, paths.values()))
        found = [
            (comment_in(raw, prefix, raw.get("line") or raw.get("original_line")), raw["id"])
            for prefix, items in zip(paths, lists, strict=True)
            for raw in items
            if raw["body"] and raw.get("state") != "PENDING"
        ]
        return [comment for comment, _ in sorted(found, key=lambda pair: (pair[0].created, pair[1]))]

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        runs, statuses = await asyncio.gather(
            self._api.all(f"commits/{pull.head}/check-runs", within="check_runs", filter="latest"),
            self._api.all(f"commits/{pull.head}/status", within="statuses"),
        )
        # Two workflows may each have a job of one name, so a run gives way to a namesake only if it was cancelled.
        newest = {run["name"]: run for run in sorted(runs, key=lambda run: run["id"])}
        results = [
            (run["name"], run["conclusion"], run["output"]["summary"] or run["output"]["title"])
            for run in runs
            if run["conclusion"] != "cancelled" or newest[run["name"]] is run
        ]
        results += [(each["context"], each["state"], each["description"]) for each in statuses]
        return [FailedCheck(name, said or "") for name, state, said in results if state not in _NO_FAILURE]

    async def _from_branch(self, branch: str, *, only_open: bool) -> list[PullRequest]:
        owner = self._repository.path.partition("/")[0]
        state = "open" if only_open else "all"
        pulls = await self._api.all("pulls", head=f"{owner}:{branch}", state=state)
        return [self._pull(pull) for pull in pulls if pull["head"]["ref"] == branch]

    async def _create(self, draft: PullDraft) -> PullRequest:
        branches = {"head": draft.branch, "base": draft.base}
        try:
            text = self._text(replace(draft, is_draft=False))
            return self._pull(await self._api.send("POST", "pulls", branches | text | {"draft": draft.is_draft}))
        except Refused as refusal:
            if "draft pull requests are not supported" not in str(refusal).lower():
                raise
        return self._pull(await self._api.send("POST", "pulls", branches | self._text(draft)))

    async def _mutate(self, mutation: str, node_id: str) -> None:
        """Make a change that only GraphQL can make."""
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = self._api.root.removesuffix("/v3") + "/graphql"
        answer = await self._api.send("POST", url, {"query": query, "variables": {"id": node_id}})
        errors = answer.get("errors")
        if errors:
            raise Refused(f"GitHub refused {mutation}: {errors[0].get('message')}")


code_host: type[CodeHost] = GitHubPulls
