"""This module reads and writes GitHub's pull requests."""

import asyncio
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlsplit

from core.errors import NotFound, Refused
from trackers.api import Forbidden, at
from trackers.code_host import Account, CheckLog, CodeHost, FailedCheck, PullDraft, PullRequest
from trackers.forge import ForgePulls, comment_in
from trackers.github import checks
from trackers.github.api import AppApi, GitHub
from trackers.markdown_body import outgoing
from trackers.progress import Ci, ci_of
from trackers.tracker import Comment


class GitHubPulls(GitHub, ForgePulls):
    _git_user = "x-access-token"
    _draft_prefix = "[Draft] "  # only on plans that have no draft state for private repositories

    async def account(self) -> Account:
        await self._api.sign_in()
        path = f"/users/{quote(self._api.login)}" if isinstance(self._api, AppApi) else "/user"
        user = await self._api.get(path)
        # The account's own address may be private, and GitHub then refuses a push that shows it.
        email = f"{user['id']}+{user['login']}@users.noreply.{urlsplit(self._repository.root).hostname}"
        return Account(user.get("name") or user["login"], email)

    async def probe(self) -> str | None:
        await super().probe()
        try:
            await self._api.get("actions/runs", per_page=1)
        except Forbidden:
            return "Without Actions: read, the logs of failed jobs cannot be read."
        return None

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
            (_comment(raw, prefix), raw["id"])
            for prefix, items in zip(paths, lists, strict=True)
            for raw in items
            if raw["body"] and raw.get("state") != "PENDING"
        ]
        return [comment for comment, _ in sorted(found, key=lambda pair: (pair[0].created, pair[1]))]

    async def reply(self, id: str, thread: str, body: str, mark: str) -> str:
        path = f"{self._path(id)}/comments/{thread}/replies"
        made = await self._api.send("POST", path, {"body": outgoing(body, mark, self._body_limit)}, repeatable=False)
        return f"line-{made['id']}"

    async def retarget(self, id: str, base: str) -> None:
        """GitHub refuses a new base for a pull request in a stack, and can only dissolve a stack as a whole."""
        stack = at(await self._api.get(self._path(id)), "stack", "number")
        if stack:
            await self._api.send("POST", f"stacks/{stack}/unstack")
        await super().retarget(id, base)

    async def stack(self, id: str, *, on: str) -> None:
        try:
            stacks = await self._api.get("stacks", pull_request=on)
        except NotFound:  # they are not switched on for this repository
            return
        if not stacks:
            await self._api.send("POST", "stacks", {"pull_requests": [int(on), int(id)]})
        elif stacks[0]["pull_requests"][-1]["number"] == int(on):  # a stack has no room for a second branch on one
            await self._api.send("POST", f"stacks/{stacks[0]['number']}/add", {"pull_requests": [int(id)]})

    async def ci(self, pull: PullRequest) -> Ci | None:
        return ci_of(await checks.results_on(self._api, pull.head))

    async def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        return await checks.failed_on(self._api, pull.head)

    async def failed_on(self, commit: str) -> list[FailedCheck]:
        return await checks.failed_on(self._api, commit)

    async def check_log(self, check: FailedCheck) -> CheckLog:
        return await checks.log_of(self._api, check)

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


def _comment(raw: Any, id_prefix: str) -> Comment:
    """Convert a comment. A line's thread is named by its first comment, which alone takes replies."""
    comment = comment_in(raw, id_prefix, raw.get("line") or raw.get("original_line"))
    if not comment.place:
        return comment
    return replace(comment, thread=str(raw.get("in_reply_to_id") or raw["id"]), hunk=raw.get("diff_hunk") or "")


code_host: type[CodeHost] = GitHubPulls
