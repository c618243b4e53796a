"""This module reaches one GitLab project through python-gitlab, and holds what its issues and merge requests share."""

import base64
import hmac
from functools import cached_property
from typing import Any
from urllib.parse import quote

from gitlab import Gitlab

from core import retry
from core.errors import NotFound
from trackers import webhooks
from trackers.api import Headers, Request, at
from trackers.forge import Forge, created
from trackers.gitlab import locate
from trackers.markdown_body import incoming
from trackers.sdk import SdkApi
from trackers.settings import Connection
from trackers.tracker import Comment, Delivery, User

_DEVELOPER = 30


class GitLabApi(SdkApi):
    service = "GitLab"
    variable = "GITLAB_TOKEN"

    def __init__(self, settings: Connection) -> None:
        repository = locate(settings)
        super().__init__(settings, repository.root, f"/projects/{quote(repository.path, safe='')}")
        self._server = self.root.removesuffix("/api/v4")
        self.root = f"{self._server}/api/v4"

    @cached_property
    def _gitlab(self) -> Gitlab:
        gitlab = Gitlab(self._server, oauth_token=self.token, timeout=retry.TIMEOUT_SECONDS)
        self._watch(gitlab.session)
        return gitlab

    def _through_sdk(self, request: Request) -> tuple[str, Headers]:
        response = self._gitlab.http_request(request.method, request.url, {**request.query}, request.body)
        return response.text, response.headers


class GitLab(Forge):
    type = "gitlab"
    _body_limit = 250_000  # GitLab takes a million bytes, and a character can be four
    _body_field = "description"
    _edit_method = "PUT"
    _closing = {"state_event": "close"}
    _feature: str
    """The project setting that can keep this part to members in a public project."""

    def __init__(self, settings: Connection) -> None:
        super().__init__(settings, locate(settings), GitLabApi(settings))

    async def comments(self, id: str) -> list[Comment]:
        """Return the comments without internal notes, which the readers of what we write back may not see."""
        return [comment_in(note) for note in await self._notes(id) if is_shown(note)]

    async def can_write(self, user: str) -> bool:
        return any(
            member["username"].lower() == user.lower()
            and member["access_level"] >= _DEVELOPER
            and member["state"] == "active"
            for member in await self._api.all("members/all", query=user)
        )

    async def is_public(self) -> bool:
        project = await self._api.get("")
        return bool(project["visibility"] == "public" and project.get(self._feature, "enabled") == "enabled")

    async def is_private(self) -> bool:
        project = await self._api.get("")
        return "private" in (project["visibility"], project.get(self._feature))

    def _discussion(self, id: str) -> str:
        return f"{self._path(id)}/notes"

    async def _notes(self, id: str) -> list[Any]:
        return await self._api.all(self._discussion(id), order_by="created_at", sort="asc")

    async def _user_number(self, username: str) -> int:
        name = username.strip("@ ")
        if name:  # with no name, GitLab lists everybody
            for user in await self._api.get("/users", username=name):
                return int(user["id"])
        raise NotFound(f"GitLab has no user {username!r}.")

    def _subjects(self, delivery: Delivery, secret: str, *kinds: str) -> list[str]:
        """Return the number of the thing, of one of these kinds, that an event is about or took place on."""
        proven = webhooks.same(delivery.headers.get("x-gitlab-token"), secret) or _is_signed(delivery, secret)
        event = webhooks.payload(delivery, proven=proven)
        if not self._repository.is_named(at(event, "project", "path_with_namespace")):
            return []
        places = ["object_attributes"] if event.get("object_kind") in kinds else kinds
        return webhooks.ids(*(at(event, place, "iid") for place in places))


def user_in(raw: Any) -> User:
    if raw:
        return User(raw["username"], raw["name"])
    return User("", "unknown")


def is_shown(note: Any) -> bool:
    """Return whether a person wrote the note for all readers."""
    return not (note["system"] or note.get("internal"))


def comment_in(note: Any) -> Comment:
    body, mark = incoming(note["body"])
    position = note.get("position") or {}
    side = "old" if position.get("old_line") and not position.get("new_line") else "new"
    place = ":".join(str(part) for part in (position.get(f"{side}_path"), position.get(f"{side}_line")) if part)
    return Comment(str(note["id"]), user_in(note["author"]), body, created(note), mark, place)


def _is_signed(delivery: Delivery, secret: str) -> bool:
    """Return whether the delivery is signed.

    Newer versions can sign with a `whsec_` key instead of sending the secret itself.
    """
    try:
        key = b""
        if secret.startswith("whsec_"):
            key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        return False
    start = f"{delivery.headers.get('webhook-id')}.{delivery.headers.get('webhook-timestamp')}."
    expected = base64.b64encode(hmac.digest(key, start.encode(errors="replace") + delivery.body, "sha256")).decode()
    given = delivery.headers.get("webhook-signature", "").split()
    return bool(key) and any(webhooks.same(signature, f"v1,{expected}") for signature in given)
