"""This module presents GitHub's issues as tickets."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from yarl import URL

from core.download import download
from core.errors import NotFound, Refused
from core.files import Attachment
from trackers.api import at, moment
from trackers.forge import comment_in, created, user_in
from trackers.forge_issues import ForgeIssues
from trackers.github.api import ISSUES_OFF, GitHub
from trackers.github.uploads import is_upload, uploads_in
from trackers.issues import absent, first
from trackers.tracker import Action, Change, Comment, Query, Ticket, Tracker, Upload

_SEARCH_LIMIT = 256
_WITH_HTML = {"Accept": "application/vnd.github.full+json"}


class GitHubIssues(GitHub, ForgeIssues):
    _label_limit = 50

    async def search(self, query: Query) -> list[Ticket]:
        if query.words.strip():
            terms = f"repo:{self._repository.path} is:issue in:title,body {_search_terms(query)}"
            issues = self._api.each("/search/issues", within="items", q=terms, sort="updated", order="desc")
        else:  # the plain list does not lag, and has the larger rate limit
            state = "open" if query.only_open else "all"
            since = moment(query.updated_since)
            issues = self._api.each(
                "issues", state=state, labels=query.label, since=since, sort="updated", direction="desc"
            )
        return await first((self._ticket(issue) async for issue in issues if "pull_request" not in issue), query.limit)

    async def comments(self, id: str) -> list[Comment]:
        return [comment_in(raw) async for raw in self._api.each(self._discussion(id))]

    async def assign(self, id: str, user: str) -> None:
        issue = await self._api.send("POST", f"{self._path(id)}/assignees", {"assignees": [user]})
        if absent([user], self._ticket(issue).assignees):
            raise Refused(f"GitHub did not assign {user} to #{id}. Both they and the token need access to it.")

    async def linked(self, id: str) -> list[str]:
        issue = await self._issue(id)
        worth_asking = {
            "parent": issue.get("parent_issue_url"),
            "sub_issues": at(issue, "sub_issues_summary", "total"),
            "dependencies/blocked_by": at(issue, "issue_dependencies_summary", "total_blocked_by"),
            "dependencies/blocking": at(issue, "issue_dependencies_summary", "total_blocking"),
            "relates_to": True,
        }
        lists = await asyncio.gather(*(self._related(id, relation) for relation, some in worth_asking.items() if some))
        ids = (self.ticket_id(other["html_url"]) for others in lists for other in others or ())
        return list(dict.fromkeys(filter(None, ids)))

    async def changes(self, id: str) -> list[Change]:
        changes = [_change(event) async for event in self._api.each(f"{self._path(id)}/events")]
        return [change for change in changes if change]

    async def attachments(self, id: str) -> list[Upload]:
        issue, comments = await asyncio.gather(
            self._api.get(self._path(id), headers=_WITH_HTML), self._api.all(self._discussion(id), headers=_WITH_HTML)
        )
        posts = [(post.get("body_html") or "", user_in(post["user"])) for post in (issue, *comments)]
        return uploads_in(posts, self._repository)

    async def download(self, attachment: Attachment) -> bytes:
        if not is_upload(attachment.url, self._repository):
            raise Refused("it is not stored on GitHub")
        is_at_home = URL(attachment.url).origin() == URL(self._repository.root).origin()
        token = await self._api.sign_in() if is_at_home else None
        return await download(attachment.url, origin=attachment.url, authorization=token and f"token {token}")

    async def _issue(self, id: str) -> Any:
        issue = await super()._issue(id)
        if not self.ticket_id(issue["html_url"]) and str(issue["number"]) != id:
            raise NotFound(f"#{id} has moved to {issue['html_url']}.")
        return issue

    async def _may_label(self) -> bool:
        """Return whether we may label issues. GitHub shows an App no permissions here."""
        repository = await self._api.get("")
        if repository.get("has_issues") is False:
            raise Refused(ISSUES_OFF)
        may = repository.get("permissions", {})
        return bool(may.get("push") or may.get("triage") or not may.get("pull"))

    async def _filed_under(self, labels: list[str], kind: str | None) -> dict[str, Any]:
        if kind:
            return {"labels": labels, "type": kind}
        return {"labels": labels}

    async def _relabel(self, id: str, add: Sequence[str], remove: Sequence[str]) -> Sequence[str]:
        path = f"{self._path(id)}/labels"
        added = await self._api.send("POST", path, {"labels": list(add)}) if add else None
        held = (await self.read(id)).labels if added is None else [label["name"] for label in added]
        for name in set(held) - set(absent(held, remove)):
            with suppress(NotFound):  # it has gone since, or the token may not remove it
                held = [label["name"] for label in await self._api.send("DELETE", f"{path}/{quote(name, safe='')}")]
        return held

    async def _link(self, id: str, other: str, *, is_parent: bool) -> None:
        if is_parent:
            await self._join(other, "sub_issues", "sub_issue_id", id)
        else:
            await self._join(id, "dependencies/blocked_by", "issue_id", other)

    async def _join(self, id: str, relation: str, key: str, other: str) -> None:
        target = (await self._issue(other))["id"]
        try:
            await self._api.send("POST", f"{self._path(id)}/{relation}", {key: target})
        except Refused:
            related = await self._related(id, relation)
            if related is None:
                await self._issue(id)  # if that exists, it is this server that has no such links
            elif all(issue["id"] != target for issue in related):
                raise

    async def _related(self, id: str, relation: str) -> list[Any] | None:
        path = f"{self._path(id)}/{relation}"
        with suppress(NotFound):
            if relation == "parent":
                return [await self._api.get(path)]
            return await self._api.all(path)
        return None


def _search_terms(query: Query) -> str:
    if len(query.words) > _SEARCH_LIMIT:
        raise Refused(f"GitHub searches for at most {_SEARCH_LIMIT} characters. Use fewer words.")
    conditions = []
    if query.only_open:
        conditions.append("is:open")
    if query.updated_since:
        conditions.append(f"updated:>={moment(query.updated_since)}")
    if query.label:
        conditions.append(f"label:{_quoted(query.label)}")
    return " ".join([*map(_quoted, query.words.split()), *conditions])


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', " ", text).strip() + '"'


def _change(event: Any) -> Change | None:
    id = str(event["id"])
    if event["event"] == "labeled":
        return Change(id, Action.LABELLED, event["label"]["name"], user_in(event["actor"]), created(event))
    if event["event"] == "assigned":  # here `actor` can be the one who was assigned
        return Change(
            id, Action.ASSIGNED, user_in(event["assignee"]).id, user_in(event.get("assigner")), created(event)
        )
    return None


tracker: type[Tracker] = GitHubIssues
