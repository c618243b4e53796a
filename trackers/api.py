"""This module calls a service's JSON API, with its token, and reads its pages and its failures."""

import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import aiohttp
from yarl import URL

from core import retry
from core.download import download
from core.errors import ConfigError, Refused, ThreadsmithError, Unavailable, Unclear
from core.settings import reveal
from core.text import well_formed_json
from trackers.settings import Connection

Headers = Mapping[str, str]
Options = Mapping[str, Any]


class Invalid(Refused):
    """The service objects to a field."""


class Forbidden(Refused):
    """The token is good, but may not do this."""


class Conflict(Refused):
    """It exists already, or has changed since we read it."""


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    query: Options
    body: Any = None
    headers: Headers = field(default_factory=dict)


class Api:
    """An `Api` sends requests to one service.

    A path with no leading slash is under `home`, the repository or the project.

    It sends with aiohttp, each request on a connection of its own, so there is nothing to close.
    """

    service: str
    variable: str
    """The environment variable that holds the token."""
    first_page: Options = {"per_page": 100}

    def __init__(self, settings: Connection, usual_root: str, home: str) -> None:
        self.root = (settings.api_url or usual_root).rstrip("/")
        self.home = home
        self._token = reveal(settings.token, self.variable)
        self._credentials = "its token" if settings.token else self.variable

    async def sign_in(self) -> str | None:
        """Return a token that is valid now, if there is one."""
        return self._token

    @property
    def token(self) -> str:
        if not self._token:
            raise ConfigError(f"{self.service} needs a token. Set {self.variable}, or `token` in the config.")
        if re.search(r"\s", self._token):
            raise ConfigError(f"The token for {self.service} holds a line break or a space. Copy it again.")
        return self._token

    @property
    def authorization(self) -> str:
        return f"Bearer {self.token}"

    def url(self, path: str) -> str:
        if path.startswith(("https://", "http://")):
            return path
        return self.root + (path if path.startswith("/") else f"{self.home}/{path}".rstrip("/"))

    async def get(self, path: str, *, headers: Headers | None = None, **query: Any) -> Any:
        return (await self._answer(Request("GET", path, query, None, headers or {})))[0]

    async def send(self, method: str, path: str, body: Any = None, *, repeatable: bool = True, **query: Any) -> Any:
        return (await self._answer(Request(method, path, query, body), repeatable))[0]

    async def each(
        self, path: str, *, within: str = "", headers: Headers | None = None, **query: Any
    ) -> AsyncIterator[Any]:
        """Yield every item of a list, which may be `within` an object."""
        wanted: Options | None = {**self.first_page, **query}
        while wanted:
            page, said = await self._answer(Request("GET", path, wanted, None, headers or {}))
            items = page[within] if within else page
            for item in items:
                yield item
            wanted = self._next_page(wanted, len(items), page, said)

    async def all(self, path: str, **how: Any) -> list[Any]:
        return [item async for item in self.each(path, **how)]

    async def probe_write(self, path: str, *blank: str) -> None:
        """Refuse if the token may not post here. Nothing is made: the service checks access, then refuses the blank."""
        with suppress(Invalid):
            await self.send("POST", path, dict.fromkeys(("title", *blank), ""))

    async def download(self, url: str, origin: str | None = None) -> bytes:
        await self.sign_in()
        return await download(url, origin=origin or self.root, authorization=self.authorization)

    def _next_page(self, query: Options, count: int, page: Any, headers: Headers) -> Options | None:
        """Return the next page's query, if there is one.

        Only the query of the link is used: behind a proxy its host is often wrong, and must not get the token.
        """
        link = re.search(r'<([^<>]*)>; *rel="next"', headers.get("link", ""))
        return dict(URL(link[1]).query) if link and count else None

    async def _answer(self, request: Request, repeatable: bool = True) -> tuple[Any, Headers]:
        await self.sign_in()  # which may move the root
        query = {name: value for name, value in request.query.items() if value not in (None, "")}
        request = replace(request, url=self.url(request.url), query=query)

        async def attempt() -> tuple[Any, Headers]:
            text, headers = await self._exchange(request)
            try:
                return well_formed_json(json.loads(text or "null")), headers
            except ValueError:
                raise Unclear(f"{self.service} sent a broken answer. Try again later.") from None

        return await retry.with_retries(attempt, repeatable=repeatable)

    async def _exchange(self, request: Request) -> tuple[str, Headers]:
        """Send one request, and return the text and headers of its checked answer."""
        headers = {"Authorization": self.authorization, "Accept": "application/json", **request.headers}
        timeout = aiohttp.ClientTimeout(total=retry.TIMEOUT_SECONDS, connect=retry.TIMEOUT_SECONDS / 2)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout, headers=headers, trust_env=True) as session,
                session.request(
                    request.method, request.url, params=request.query, json=request.body, allow_redirects=False
                ) as answer,
            ):
                text = await answer.text(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            is_unsent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise self._unanswered(error, is_unsent) from error
        self._check(answer.status, answer.headers, text)
        return text, answer.headers

    def _check(self, status: int, headers: Headers, text: str) -> None:
        if status >= 400:
            error = retry.error_for_status(
                self.service, status, reason_in(text), headers, credentials=self._credentials
            )
            finer = {400: Invalid, 403: Forbidden, 409: Conflict, 412: Conflict, 422: Invalid}.get(status)
            if finer and isinstance(error, Refused):
                raise finer(str(error))
            raise error
        # Following a redirect would turn a POST into a GET that seems to succeed.
        if status >= 300:
            raise self._misdirected()
        if text.lstrip().startswith("<"):  # a sign-in page, or what a proxy has made of a write that got through
            if status == 201:
                raise Unclear(str(self._misdirected()))
            raise self._misdirected()

    def _misdirected(self) -> Refused:
        return Refused(
            f"{self.service} answered with a redirect or a web page, such as its sign-in. "
            f"Check {self._credentials}, and that `url` and any `api_url` are its current address."
        )

    def _unanswered(self, error: Exception, is_unsent: bool) -> ThreadsmithError:
        cause = type(error).__name__
        if is_unsent:
            return Unavailable(f"{self.service} could not be reached ({cause}). Check its address and the network.")
        return Unclear(f"{self.service} did not answer ({cause}). Try again later.")


def reason_in(text: str) -> str:
    """Return what a refusal says, with the fields that it objects to."""
    try:
        answer = json.loads(text)
    except ValueError:
        answer = None
    parts = [at(answer, key) for key in ("message", "errorMessages", "errors", "error", "error_description")]
    return _words(parts) or "no reason given"


def _words(value: Any) -> str:
    match value:
        case list():
            return "; ".join(_words(each) for each in value if each)
        case {"message": message}:
            return _words(message)
        case {"field": name, "code": code}:
            return f"{name} is {code}"
        case dict():
            return "; ".join(f"`{name}`: {_words(why)}" for name, why in value.items())
    return str(value).rstrip(".")


@contextmanager
def explained(failure: str, advice: str = "", kind: type[Refused] = Refused) -> Iterator[None]:
    """Put what was being done before a refusal's own words, and any advice after them."""
    try:
        yield
    except kind as refusal:
        raise type(refusal)(f"{failure} {refusal} {advice}".strip()) from refusal


def at(value: Any, *keys: str) -> Any:
    """Return what is under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def moment(when: datetime | None) -> str | None:
    if not when:
        return None
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
