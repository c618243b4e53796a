"""This module presents GitLab's issues as tickets."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from core.errors import NotFound, Refused
from core.files import Attachment
from trackers.api import Conflict, moment
from trackers.forge import created
from trackers.forge_issues import ForgeIssues, status_in
from trackers.gitlab.api import GitLab, user_in
from trackers.issues import absent, first
from trackers.markdown_body import incoming, incoming_title
from trackers.repository import number
from trackers.tracker import Action, Change, Delivery, Query, Ticket, Tracker, Upload

_UPLOAD = r"/uploads/[0-9a-f]{32}/(?:[\w.+-]|%(?!2[EeFf])[0-9A-Fa-f]{2})*\w"


class GitLabIssues(GitLab, ForgeIssues):
    quiet_seconds = 60.0
    _feature = "issues_access_level"
    _needs_access = "The token's user needs at least the Reporter role in the project."

    async def search(self, query: Query) -> list[Ticket]:
        issues = self._api.each(
            "issues",
            search=" ".join(query.words.replace('"', " ").split()),
            labels=query.label,
            state="opened" if query.only_open else None,
            updated_after=moment(query.updated_since),
            order_by="updated_at",
            sort="desc",
        )
        return await first((self._ticket(issue) async for issue in issues), query.limit)

    async def assign(self, id: str, user: str) -> None:
        new, issue = await asyncio.gather(self._user_number(user), self._issue(id))
        # The new one comes first, since the Free tier keeps only one.
        numbers = list(dict.fromkeys([new, *(assignee["id"] for assignee in issue["assignees"])]))
        if absent([user], self._ticket(await self._edit(id, {"assignee_ids": numbers})).assignees):
            raise Refused(f"GitLab did not assign {user} to #{id}. Both they and the token need access to it.")

    async def linked(self, id: str) -> list[str]:
        others = await self._api.all(f"{self._path(id)}/links")
        return list(filter(None, (self.ticket_id(other["web_url"]) for other in others)))

    async def changes(self, id: str) -> list[Change]:
        events, notes = await asyncio.gather(self._api.all(f"{self._path(id)}/resource_label_events"), self._notes(id))
        changes = [
            Change(f"label-{each['id']}", Action.LABELLED, each["label"]["name"], user_in(each["user"]), created(each))
            for each in events
            if each["action"] == "add" and each["label"]
        ]
        changes += [
            Change(f"note-{note['id']}-{name}", Action.ASSIGNED, name, user_in(note["author"]), created(note))
            for note in notes
            if note["system"] and note["body"].startswith("assigned to ")
            for name in re.findall(r"@([\w.-]+)", note["body"].partition(" unassigned ")[0])
        ]
        return sorted(changes, key=lambda change: change.at)

    async def attachments(self, id: str) -> list[Upload]:
        """Return the files under the API's address for them, since the one in the text takes no token."""
        ticket, comments = await asyncio.gather(self.read(id), self.comments(id))
        by_number = rf"(?:{re.escape(self._repository.root)})?/-/project/\d+"
        link = re.compile(rf"""(?<![^\s("'<])(?:{re.escape(self._repository.url)}|{by_number})?({_UPLOAD})""")
        found: dict[str, Upload] = {}
        for text, author in [(ticket.body, ticket.author), *((each.body, each.author) for each in comments)]:
            for path in link.findall(text):
                found.setdefault(path, Upload(unquote(path.rpartition("/")[2]), self._api.url("") + path, author))
        return list(found.values())

    async def download(self, attachment: Attachment) -> bytes:
        if not re.fullmatch(re.escape(self._api.url("")) + _UPLOAD, attachment.url):
            raise Refused("it is not stored in this GitLab project")
        return await self._api.download(attachment.url)

    def tickets_in(self, delivery: Delivery, secret: str) -> list[str]:
        return self._subjects(delivery, secret, "issue", "work_item")

    def _comments_by_id(self, id: str) -> str:
        return self._discussion(id)

    async def _may_label(self) -> bool:
        me = await self._api.get("/user")
        try:
            return bool(me.get("is_admin") or await self._api.get(f"members/all/{me['id']}"))
        except NotFound:
            await self._api.get("")  # unless it is the project that is missing
            return False

    async def _filed_under(self, labels: list[str], kind: str | None) -> dict[str, Any]:
        fields = {"labels": ",".join(labels)}
        if kind:
            fields["issue_type"] = kind.lower()
        return fields

    async def _relabel(self, id: str, add: Sequence[str], remove: Sequence[str]) -> Sequence[str]:
        changes = {key: ",".join(names) for key, names in (("add_labels", add), ("remove_labels", remove)) if names}
        return self._ticket(await self._edit(id, changes)).labels

    async def _link(self, id: str, other: str, *, is_parent: bool) -> None:
        """Link two issues. An issue cannot be the child of an issue, so the parent is a related one."""
        path = f"{self._path(id)}/links"
        related = {"target_project_id": self._repository.path, "target_issue_iid": int(number(other))}
        wanted = related if is_parent else related | {"link_type": "is_blocked_by"}
        with suppress(Conflict):  # they are linked already
            try:
                await self._api.send("POST", path, wanted)
            except Refused as refusal:
                if not re.search("license|link_type", str(refusal)):  # blocking links are a paid feature
                    raise
                await self._api.send("POST", path, related)

    def _ticket(self, issue: Any) -> Ticket:
        body, mark = incoming(issue["description"])
        return Ticket(
            id=str(issue["iid"]),
            url=issue["web_url"],
            title=incoming_title(issue["title"]),
            body=body,
            labels=tuple(issue["labels"]),
            is_open=issue["state"] == "opened",
            author=user_in(issue["author"]),
            updated=datetime.fromisoformat(issue["updated_at"]),
            status=status_in(issue["labels"]),
            assignees=tuple(user["username"] for user in issue["assignees"]),
            mark=mark,
            is_confidential=bool(issue.get("confidential")),
        )


tracker: type[Tracker] = GitLabIssues
