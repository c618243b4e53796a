"""This module reaches one Jira project through the `jira` package."""

import asyncio
import json
import os
import re
from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import quote

from jira import JIRA
from yarl import URL

from core import retry
from core.errors import ConfigError, NotFound, Refused
from core.text import well_formed_json
from trackers.api import Headers, Options, Request
from trackers.jira import locate
from trackers.sdk import SdkApi
from trackers.settings import TrackerSettings

T = TypeVar("T")
PROPERTY = "threadsmith"
GATEWAY = "https://api.atlassian.com"
_GATEWAY_PATH = "/ex/jira/"


class JiraApi(SdkApi):
    """This class calls Jira's API.

    `get`, `send` and `each` are for what the package has no method for, or one that wraps the request in others.
    """

    service = "Jira"
    variable = "JIRA_TOKEN"
    first_page = {"startAt": 0, "maxResults": 100}

    def __init__(self, settings: TrackerSettings) -> None:
        self.place = locate(settings)
        self._email = os.environ.get("JIRA_EMAIL", "").strip() if settings.email is None else settings.email
        self.is_cloud = bool(self._email) or (URL(self.place.root).host or "").endswith(".atlassian.net")
        self._version = "3" if self.is_cloud else "2"
        super().__init__(settings, self.place.root, f"/rest/api/{self._version}")
        if self.is_cloud:
            self._credentials += " with its email (JIRA_EMAIL)"
        self._custom_fields: dict[str | None, str] = {}
        self._is_root_known = bool(settings.api_url) or not self.is_cloud
        self._finding_root = asyncio.Lock()

    async def sign_in(self) -> str | None:
        async with self._finding_root:
            if not self._is_root_known:
                self.root = await retry.with_retries(lambda: self._in_thread(self._root_for_token))
                self._is_root_known = True
        return self._token

    @property
    def authorization(self) -> str:
        bearer = super().authorization
        if self.is_cloud and not self._email:
            raise ConfigError("Jira Cloud needs the email of the token's account. Set JIRA_EMAIL, or `tracker.email`.")
        if self.is_cloud:
            return "Basic " + b64encode(f"{self._email}:{self.token}".encode()).decode()
        return bearer

    async def call(self, use: Callable[[JIRA], T], *, repeatable: bool = True) -> T:
        await self.sign_in()
        return await retry.with_retries(lambda: self._in_thread(lambda: use(self._client)), repeatable=repeatable)

    async def issue(self, id: str, fields: str, expand: str | None = None) -> Any:
        key = self.place.key(id)
        properties = PROPERTY if self.is_cloud else None
        issue = well_formed_json((await self.call(lambda jira: jira.issue(key, fields, expand, properties))).raw)
        if not self.place.ticket_id(issue["key"]):
            raise NotFound(f"{key} has moved to another project, as {issue['key']}.")
        return issue

    async def epic_field(self, kind: str) -> str | None:
        """Return the id of an epic's field.

        Data Center keeps an epic's name and its children in custom fields, whose ids differ by server.
        """
        if not self.is_cloud and not self._custom_fields:
            fields = await self.call(JIRA.fields)
            self._custom_fields = {field.get("schema", {}).get("custom"): field["id"] for field in fields}
        return self._custom_fields.get(f"com.pyxis.greenhopper.jira:{kind}")

    async def search(self, conditions: list[str], fields: str) -> AsyncIterator[Any]:
        jql = " AND ".join([f'project = "{self.place.project}"', *conditions]) + " ORDER BY updated DESC"
        if not self.is_cloud:
            async for issue in self.each("search", within="issues", jql=jql, fields=fields):
                yield issue
            return
        page: Any = {}
        while not page or page.get("nextPageToken"):
            ask = partial(JIRA.enhanced_search_issues, jql_str=jql, nextPageToken=page.get("nextPageToken"))
            page = await self.call(partial(ask, maxResults=100, fields=fields, properties=PROPERTY, json_result=True))
            page = well_formed_json(page)
            for issue in page["issues"]:
                yield issue

    async def is_public(self) -> bool:
        """Return whether someone who is not signed in can see the project. The gateway serves no such person."""
        site = self.place.root if _GATEWAY_PATH in self.root else self.root
        try:
            await retry.with_retries(
                lambda: self._in_thread(lambda: self._connect(site, {}).project(self.place.project))
            )
        except Refused:
            return False
        return True

    async def download(self, url: str, origin: str | None = None) -> bytes:
        """Fetch a file. Jira may give its address on the site, where a token with scopes is refused."""
        await self.sign_in()
        site = self.place.root
        if _GATEWAY_PATH in self.root and url.startswith(f"{site}/rest/"):
            url = self.root + url.removeprefix(site)
        elif url.startswith(f"{site}/"):
            origin = site
        return await super().download(url, origin)

    def _root_for_token(self) -> str:
        """Return the site if it takes the token, or else the gateway, which alone takes a token with scopes."""
        site = self.place.root
        try:
            self._connect(site, {"Authorization": self.authorization}).myself()
        except Refused as refusal:
            try:
                cloud_id = self._connect(site, {})._session.get(f"{site}/_edge/tenant_info").json()["cloudId"]
            except (Refused, ValueError, KeyError):
                raise refusal from None
            return GATEWAY + _GATEWAY_PATH + quote(cloud_id, safe="")
        return site

    @cached_property
    def _client(self) -> JIRA:
        return self._connect(self.root, {"Authorization": self.authorization})

    def _connect(self, root: str, headers: Headers) -> JIRA:
        options: dict[str, Any] = {"rest_api_version": self._version, "headers": headers}
        timeout = retry.TIMEOUT_SECONDS
        client = JIRA(root, options, get_server_info=False, max_retries=0, timeout=timeout, logging=False)
        client.deploymentType = "Cloud" if self.is_cloud else "Server"
        self._watch(client._session)
        return client

    def _through_sdk(self, request: Request) -> tuple[str, Headers]:
        data = None if request.body is None else json.dumps(request.body)
        response = self._client._session.request(request.method, request.url, params=request.query, data=data)
        return response.text, response.headers

    def _next_page(self, query: Options, count: int, page: Any, headers: Headers) -> Options | None:
        start = query["startAt"] + count
        if count and start < page["total"]:
            return {**query, "startAt": start}
        return None

    def _check(self, status: int, headers: Headers, text: str) -> None:
        """Refuse an answer that failed.

        With a bad token Jira serves us as a stranger, and a search then succeeds with no tickets.
        """
        if re.search("FAILED|DENIED", headers.get("x-seraph-loginreason", "")):
            raise Refused(f"Jira did not accept {self._credentials}. It may have expired; make a new one.")
        super()._check(status, headers, text)
