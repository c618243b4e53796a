"""This module reaches one Azure DevOps project, and holds what its Boards and Repos share."""

from base64 import b64decode, b64encode
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from core.retry import with_retries
from trackers import webhooks
from trackers.api import Api, Headers, Options, Request
from trackers.azure_devops import locate
from trackers.azure_devops.entra import Entra
from trackers.settings import Connection
from trackers.tracker import Delivery, User


class AzureApi(Api):
    service = "Azure DevOps"
    variable = "AZURE_DEVOPS_TOKEN"
    first_page = {"$top": 200}

    def __init__(self, settings: Connection, collection: str, home: str) -> None:
        super().__init__(settings, collection, home)
        self._entra = None
        if settings.entra and not settings.token:
            self._entra = Entra(self.root, collection)
            self._credentials = "the Entra identity"

    async def sign_in(self) -> str | None:
        if self._entra:
            self._token = await with_retries(self._entra.token)
        return self._token

    @property
    def authorization(self) -> str:
        if self._entra:
            return super().authorization
        return "Basic " + b64encode(f":{self.token}".encode()).decode()

    async def _exchange(self, request: Request) -> tuple[str, Headers]:
        patch = {}
        if isinstance(request.body, list):
            patch["Content-Type"] = "application/json-patch+json"
        return await super()._exchange(replace(request, query={"api-version": "7.1", **request.query}, headers=patch))

    def _next_page(self, query: Options, count: int, page: Any, headers: Headers) -> Options | None:
        """Follow a continuation token, which even an empty page may have. Other lists are paged by position."""
        token = page.get("continuationToken") or headers.get("x-ms-continuationtoken")
        if token:
            return {**query, "continuationToken": token}
        if count >= query["$top"] and "comments" not in page and "continuationToken" not in query:
            return {**query, "$skip": query.get("$skip", 0) + count}
        return None


class AzureProject:
    type = "azure_devops"

    def __init__(self, settings: Connection) -> None:
        self._settings = settings
        self._place = locate(settings)
        self.address = self._place.address
        self._api: Api = AzureApi(settings, self._place.collection, f"/{quote(self._place.project)}/_apis")
        self._project = f"/_apis/projects/{quote(self._place.project)}"

    async def can_write(self, user: str) -> bool:
        """Return whether the user is on one of the project's teams.

        Reading permissions would take a token that can also change them.
        """
        return await self._member(user) is not None

    async def is_public(self) -> bool:
        return bool((await self._api.get(self._project))["visibility"] == "public")

    async def is_private(self) -> bool:
        """Return whether only its members see it, which is false for the visibility `organization` too."""
        return bool((await self._api.get(self._project))["visibility"] == "private")

    async def _member(self, user: str) -> Any:
        async for team in self._api.each(f"{self._project}/teams", within="value"):
            async for member in self._api.each(f"{self._project}/teams/{team['id']}/members", within="value"):
                if user_in(member["identity"]).id.lower() == user.lower():
                    return member["identity"]
        return None

    def _resource(self, delivery: Delivery, secret: str) -> Any:
        """Return what a service hook is about.

        Service hooks are not signed: they send the secret as the password of Basic authentication.
        """
        try:
            login = b64decode(delivery.headers.get("authorization", "").removeprefix("Basic ")).decode()
        except ValueError:
            login = ""
        return webhooks.payload(delivery, proven=webhooks.same(login.partition(":")[2], secret)).get("resource")

    def _is_ours(self, project: object) -> bool:
        return isinstance(project, str) and project.lower() == self._place.project.lower()


def user_in(raw: Any) -> User:
    if raw:
        return User(raw.get("uniqueName") or raw.get("id", ""), raw.get("displayName", ""))
    return User("", "unknown")
