"""This module holds what GitHub, GitLab and Gitea have in common.

Paths and fields are GitHub's, until a provider overrides them.
"""

from datetime import datetime
from typing import Any
from urllib.parse import quote

from core.errors import Refused
from trackers import webhooks
from trackers.api import Api, at
from trackers.code_host import PullDetails, PullDraft, PullRequest, PullState, PullText
from trackers.markdown_body import incoming, outgoing, outgoing_title, surely_fits
from trackers.progress import Verdict, verdict_of
from trackers.pulls import Pulls
from trackers.repository import Repository, number
from trackers.settings import Connection
from trackers.tracker import Comment, Delivery, User

_VERDICTS = {
    "APPROVED": Verdict.APPROVED,
    "CHANGES_REQUESTED": Verdict.CHANGES_REQUESTED,
    "REQUEST_CHANGES": Verdict.CHANGES_REQUESTED,
    "DISMISSED": None,
}


class Forge:
    """This class holds what a repository's issues and pull requests share."""

    _title_limit = 255
    _body_limit = 250_000
    _body_field = "body"
    _edit_method = "PATCH"
    _closing = {"state": "closed"}
    _collection: str
    """Where they are in the API, such as `issues` or `pulls`."""

    def __init__(self, settings: Connection, repository: Repository, api: Api) -> None:
        self.address = repository.address
        self._settings = settings
        self._repository = repository
        self._api = api

    async def comment(self, id: str, body: str, mark: str | None) -> str:
        text = {"body": outgoing(body, mark, self._body_limit)}
        return str((await self._api.send("POST", self._discussion(id), text, repeatable=False))["id"])

    async def is_public(self) -> bool:
        found = await self._api.get("")
        return not found["private"] and not found.get("internal")

    async def is_private(self) -> bool:
        found = await self._api.get("")
        return bool(found["private"]) and found.get("visibility") != "internal"

    def _path(self, id: str) -> str:
        return f"{self._collection}/{number(id)}"

    def _discussion(self, id: str) -> str:
        return f"issues/{number(id)}/comments"

    async def _edit(self, id: str, fields: dict[str, Any]) -> Any:
        return await self._api.send(self._edit_method, self._path(id), fields)

    def _event(self, delivery: Delivery, secret: str) -> dict[str, Any]:
        """Return a webhook's payload, or nothing if it is about another repository."""
        event = webhooks.payload(delivery, proven=webhooks.signed(delivery, secret, "x-hub-signature-256"))
        if not self._repository.is_named(at(event, "repository", "full_name")):
            return {}
        return event


class ForgePulls(Forge, Pulls):
    _collection = "pulls"
    _file_page = "blob"
    _until_line = "-L"
    _draft_prefix: str
    """What a title starts with to say that it is a draft."""

    @property
    def description_limit(self) -> int:
        return surely_fits(self._body_limit)

    def permalink(self, commit: str, path: str, first: int, last: int) -> str:
        lines = f"#L{first}"
        if last != first:
            lines += f"{self._until_line}{last}"
        return f"{self._repository.url}/{self._file_page}/{commit}/{quote(path)}{lines}"

    async def probe(self) -> str | None:
        may = (await self._api.get("")).get("permissions") or {}
        if may.get("pull") and not may.get("push"):  # Gitea allows a reader the dry run of a push
            raise Refused("The token's user needs write access to the repository.")
        await self._api.probe_write(self._collection, "head", "base")
        return None

    async def close(self, id: str) -> None:
        await self._edit(id, self._closing)

    async def details(self, id: str) -> PullDetails:
        raw = await self._api.get(self._path(id))
        base = raw.get("merge_base") or raw["base"]["sha"]  # Gitea's `base` follows the branch
        return PullDetails(self._pull(raw), self._text_in(raw), base, f"refs/pull/{number(id)}/head")

    async def pull_of(self, commit: str) -> str | None:
        pulls = await self._api.all(f"commits/{commit}/pulls")
        # In a fork, the parent repository's pull requests are listed too.
        ours = [pull for pull in pulls if self._repository.is_named(at(pull, "base", "repo", "full_name"))]
        first = min(ours, key=lambda pull: (not pull["merged_at"], pull["number"]), default=None)
        return str(first["number"]) if first else None

    async def text(self, id: str) -> PullText:
        return self._text_in(await self._api.get(self._path(id)))

    def _text_in(self, raw: Any) -> PullText:
        return PullText(raw["title"].removeprefix(self._draft_prefix), raw.get(self._body_field) or "")

    async def update(self, id: str, draft: PullDraft) -> None:
        await self._edit(id, self._text(draft))

    async def retarget(self, id: str, base: str) -> None:
        await self._edit(id, {"base": base})

    async def verdict(self, id: str) -> Verdict | None:
        latest = {}
        for review in await self._api.all(f"{self._path(id)}/reviews"):
            if review["state"] in _VERDICTS:
                latest[user_in(review["user"]).id] = None if review.get("dismissed") else _VERDICTS[review["state"]]
        return verdict_of(latest.values())

    async def ask_to_review(self, id: str, reviewer: str) -> None:
        """Ask a person, or a team written as `organisation/team`, for a review."""
        organisation, _, name = reviewer.removeprefix("@").rpartition("/")
        who = {"team_reviewers" if organisation else "reviewers": [name]}
        await self._api.send("POST", f"{self._path(id)}/requested_reviewers", who)

    def pulls_in(self, delivery: Delivery, secret: str) -> list[str]:
        event = self._event(delivery, secret)
        subject = "issue" if at(event, "issue", "pull_request") else "pull_request"
        pulls = [event.get(subject)]
        for kind in ("check_run", "check_suite", "workflow_run"):
            checked = at(event, kind, "pull_requests")
            if isinstance(checked, list):
                pulls += checked
        return webhooks.ids(*(at(pull, "number") for pull in pulls))

    def _text(self, draft: PullDraft) -> dict[str, Any]:
        title = draft.title
        if draft.is_draft:
            title = self._draft_prefix + title
        if not draft.keeps_title:
            title = outgoing_title(title, self._title_limit)
        if draft.keeps_body:
            return {"title": title}
        return {"title": title, self._body_field: outgoing(draft.body, None, self._body_limit)}

    def _pull(self, raw: Any) -> PullRequest:
        is_merged = raw.get("merged_at") or raw.get("merged")
        state = PullState.MERGED if is_merged else PullState(raw["state"])
        is_draft = bool(raw.get("draft")) or raw["title"].startswith(self._draft_prefix)
        return PullRequest(str(raw["number"]), raw["html_url"], state, is_draft, raw["head"]["sha"], raw["base"]["ref"])


def user_in(raw: Any) -> User:
    """Convert a user. A deleted account, or a team, comes as null."""
    if raw:
        return User(raw["login"], raw.get("full_name") or raw["login"])
    return User("", "unknown")


def comment_in(raw: Any, id_prefix: str = "", line: int | None = None) -> Comment:
    body, mark = incoming(raw.get("body"))
    place = f"{raw['path']}:{line}" if line else raw.get("path", "")
    is_approval = raw.get("state") == "APPROVED"
    return Comment(f"{id_prefix}{raw['id']}", user_in(raw["user"]), body, created(raw), mark, place, is_approval)


def created(raw: Any) -> datetime:
    return datetime.fromisoformat(raw.get("submitted_at") or raw["created_at"])
