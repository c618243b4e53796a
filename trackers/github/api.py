"""This module reaches one repository on GitHub through PyGithub, signed in with a token or as an App."""

import asyncio
import os
import re
import threading
import time
from datetime import datetime
from typing import Any
from urllib.parse import quote

from github import Auth, Github, GithubException
from github.Requester import Requester
from jwt import PyJWTError
from yarl import URL

from core import retry
from core.errors import ConfigError, NotFound, Refused, Unavailable
from core.redaction import keep_secret
from core.settings import reveal
from trackers.api import Forbidden, Headers, Request, at, reason_in
from trackers.forge import Forge
from trackers.github import locate
from trackers.sdk import SdkApi
from trackers.settings import Connection

_RENEW_SECONDS = 600  # an App's token lasts an hour, and a push may take a while
_SECONDARY_LIMIT_SECONDS = 60
_RATE_LIMIT = re.compile("rate limit|abuse detection", re.IGNORECASE)  # older servers use the second wording
ISSUES_OFF = (
    "The GitHub repository has its issues switched off, as a fork has at first. Turn them on under "
    "Settings > General > Features, or give the project another `tracker`."
)


class GitHubApi(SdkApi):
    service = "GitHub"
    variable = "GITHUB_TOKEN"

    def __init__(self, settings: Connection, jwt: str | None = None) -> None:
        """With a `jwt` it acts as an App itself, which is good only for signing in."""
        repository = locate(settings)
        host = URL(repository.root).host or ""
        has_own_host = host == "github.com" or host.endswith(".ghe.com")
        usual_root = f"https://api.{host}" if has_own_host else f"{repository.root}/api/v3"
        super().__init__(settings, usual_root, f"/repos/{repository.path}")
        self._jwt = jwt
        self._thread = threading.local()
        if jwt:
            self._credentials = "the App's id and private key"

    async def _answer(self, request: Request, repeatable: bool = True) -> tuple[Any, Headers]:
        answer, headers = await super()._answer(request, repeatable)
        if at(answer, "incomplete_results"):
            raise Unavailable("GitHub's search timed out before it had all the results. Try again later.")
        return answer, headers

    def _through_sdk(self, request: Request) -> tuple[str, Headers]:
        accept = {"Accept": "application/vnd.github+json", **request.headers}
        try:
            answer = self._requester().requestJson(request.method, request.url, {**request.query}, accept, request.body)
        except (RuntimeError, GithubException) as error:  # the first is for a redirect to another scheme or host
            raise self._misdirected() from error
        status, headers, text = answer
        if status in (403, 429):
            headers = dict(_with_retry_after(headers, text))
        self._check(status, headers, text)
        return text, headers

    def _check(self, status: int, headers: Headers, text: str) -> None:
        if status == 410 and "disabled" in reason_in(text):
            raise Refused(ISSUES_OFF)
        try:
            super()._check(status, headers, text)
        except Forbidden as refusal:
            needed = headers.get("x-accepted-github-permissions")
            if not needed:
                raise
            raise Forbidden(f"{refusal} GitHub asks for {needed}.") from refusal

    def _requester(self) -> Requester:
        """Return this thread's requester, since PyGithub keeps the request that it will send on its connection."""
        auth = Auth.AppAuthToken(self._jwt) if self._jwt else Auth.Token(self.token)
        if getattr(self._thread, "token", None) != auth.token:
            self._thread.token = auth.token
            self._thread.github = Github(
                auth=auth,
                base_url=self.root,
                timeout=retry.TIMEOUT_SECONDS,
                retry=None,
                seconds_between_requests=None,
                seconds_between_writes=None,
            )
        requester: Requester = self._thread.github.requester
        return requester


class AppApi(GitHubApi):
    def __init__(self, settings: Connection, app_id: str) -> None:
        super().__init__(settings)
        key = reveal(settings.private_key, "GITHUB_APP_PRIVATE_KEY")
        if not key:
            raise ConfigError(f"GitHub App {app_id} needs its key. Set GITHUB_APP_PRIVATE_KEY, or `private_key`.")
        self.login = ""
        self._app = Auth.AppAuth(app_id, key.replace("\\n", "\n"))  # environment files often hold it on one line
        self._settings = settings
        self._credentials = "the App's installation"
        self._expires = 0.0
        self._signing_in = asyncio.Lock()

    async def sign_in(self) -> str | None:
        async with self._signing_in:
            if time.time() > self._expires - _RENEW_SECONDS:
                await self._renew()
        return self._token

    async def _renew(self) -> None:
        path = locate(self._settings).path
        try:
            as_app = GitHubApi(self._settings, self._app.token)
        except (PyJWTError, ValueError, TypeError, AttributeError):
            raise ConfigError("The GitHub App's private key is not usable. Give the text of its .pem file.") from None
        try:
            installation = await as_app.get("installation")
        except NotFound:
            raise ConfigError(f"GitHub App {self._app.app_id} is not installed on {path}.") from None
        scope = {"repositories": [path.partition("/")[2]]}
        access = await as_app.send("POST", f"/app/installations/{installation['id']}/access_tokens", scope)
        self.login = f"{installation['app_slug']}[bot]"
        self._token = keep_secret(access["token"])
        self._expires = datetime.fromisoformat(access["expires_at"]).timestamp()


class GitHub(Forge):
    type = "github"
    _title_limit = 256
    _body_limit = 65_536

    def __init__(self, settings: Connection) -> None:
        # A token in the config comes before an App in the environment, and an App before GITHUB_TOKEN.
        app_id = settings.app_id
        if not app_id and not settings.token:
            app_id = os.environ.get("GITHUB_APP_ID", "").strip()
        repository = locate(settings)
        api = AppApi(settings, app_id) if app_id else GitHubApi(settings)
        super().__init__(settings, repository, api)

    async def can_write(self, user: str) -> bool:
        if user.endswith("[bot]"):  # an App is never a collaborator
            await self._api.sign_in()
            return isinstance(self._api, AppApi) and user == self._api.login
        try:
            access = await self._api.get(f"collaborators/{quote(user, safe='')}/permission")
        except NotFound:
            return False
        return bool({access["permission"], access.get("role_name")} & {"admin", "maintain", "write"})


def _with_retry_after(headers: Headers, text: str) -> Headers:
    """Add `Retry-After`, which GitHub often leaves out of a rate limit's answer."""
    if headers.get("x-ratelimit-remaining") == "0":
        return {"retry-after": f"{max(float(headers.get('x-ratelimit-reset', 0)) - time.time(), 0):.1f}", **headers}
    if _RATE_LIMIT.search(reason_in(text)):
        return {"retry-after": str(_SECONDARY_LIMIT_SECONDS), **headers}
    return headers
