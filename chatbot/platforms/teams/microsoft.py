"""This module calls Microsoft's services with the app's token, and raises their failures as ours."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from async_lru import alru_cache
from yarl import URL

from core.errors import ConfigError, Refused, Unavailable, Unclear
from core.retry import TIMEOUT_SECONDS, error_for_status, with_retries
from core.text import well_formed_json

Json = dict[str, Any]

_TOKEN_SECONDS = 20 * 60  # a token lasts at least an hour


@dataclass(frozen=True)
class Registration:
    app_id: str
    password: str = field(repr=False)
    tenant: str


@dataclass(frozen=True)
class Cloud:
    """These are the public cloud's addresses. `TEAMS_` and a field's name in capitals overrides it."""

    login_url: str = "https://login.microsoftonline.com"
    openid_url: str = "https://login.botframework.com/v1/.well-known/openidconfiguration"
    framework_url: str = "https://api.botframework.com"
    """Never fetched: the issuer of the tokens that we receive, and the scope of those that we send."""
    graph_url: str = "https://graph.microsoft.com"


class Microsoft:
    def __init__(self, app: Registration, cloud: Cloud) -> None:
        self.app = app
        self.cloud = cloud
        self._authorization = alru_cache(ttl=_TOKEN_SECONDS)(self._sign_in)
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def bot_authorization(self) -> str:
        return await with_retries(lambda: self._authorization(self.cloud.framework_url))

    async def graph_authorization(self) -> str:
        return await with_retries(lambda: self._authorization(self.cloud.graph_url))

    async def get(self, url: str, scope: str | None = None) -> Json:
        """Read from the Bot Framework, unless `scope` names another service."""
        return await with_retries(lambda: self.request("GET", url, scope=scope or self.cloud.framework_url))

    async def request(self, method: str, url: str, *, scope: str | None = None, **options: Any) -> Json:
        """Send a request once, with a token for `scope` if one is named."""
        self._session = self._session or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), trust_env=True
        )
        if scope:
            options["headers"] = {**options.get("headers", {}), "Authorization": await self._authorization(scope)}
        host = URL(url).host or url
        try:
            async with self._session.request(method, url, **options) as response:
                text = await response.text()
            if response.ok:
                return dict(well_formed_json(json.loads(text or "{}")))
        except aiohttp.ClientConnectorError as error:
            raise Unavailable(f"Teams could not be reached at {host}. Check the network.") from error
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Unclear(f"{host} gave no usable answer ({type(error).__name__}). Try again later.") from error
        if response.status == 412:
            raise Unavailable("Teams was busy with another change to the conversation. Try again later.")
        raise error_for_status(
            f"Teams ({host})", response.status, _reason(text), response.headers, credentials="the Teams app"
        )

    async def _sign_in(self, scope: str) -> str:
        form = {
            "grant_type": "client_credentials",
            "client_id": self.app.app_id,
            "client_secret": self.app.password,
            "scope": f"{scope}/.default",
        }
        try:
            granted = await self.request(
                "POST", f"{self.cloud.login_url}/{self.app.tenant}/oauth2/v2.0/token", data=form
            )
        except Refused as error:
            raise ConfigError(
                f"{error} Check TEAMS_APP_ID, TEAMS_TENANT_ID and TEAMS_APP_PASSWORD (the secret's value, not its id)."
            ) from error
        except Unclear as error:  # whatever needed the token was not sent
            raise Unavailable(str(error), error.retry_after) from error
        return f"Bearer {granted['access_token']}"


def _reason(text: str) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        body = json.loads(text)
        return str(body.get("error_description") or body["error"]["message"])
    return text
