"""This module decides who may call the bot, and makes the connector through which it answers.

This stands in for botbuilder's own authentication, which fetches keys and tokens on the event loop with no timeout,
answers most bad tokens with a 500, accepts emulator tokens for any service address, and never checks the tenant.
Its connector would also repeat a post after a 5xx.
"""

import time
from types import SimpleNamespace
from typing import Any

import jwt
from aiohttp import web
from async_lru import alru_cache
from botbuilder.schema import Activity
from botframework.connector.aio import ConnectorClient
from botframework.connector.auth import AuthenticateRequestResult, ClaimsIdentity

from chatbot.platforms.teams.microsoft import Json, Microsoft

_KEY_SECONDS = 24 * 3600
_SECONDS_BETWEEN_KEY_FETCHES = 300  # so that made-up key ids cannot make us hammer Microsoft
_CLOCK_SKEW_SECONDS = 300


class Authentication:
    """This is as much of `BotFrameworkAuthentication` and `ConnectorFactory` as CloudAdapter uses over HTTP."""

    def __init__(self, microsoft: Microsoft) -> None:
        self._microsoft = microsoft
        self._keys: dict[str, Json] = {}
        self._keys_expire = 0.0
        self.refresh_keys = alru_cache(ttl=_SECONDS_BETWEEN_KEY_FETCHES)(self._fetch_keys)

    async def authenticate_request(self, activity: Activity, auth_header: str) -> AuthenticateRequestResult:
        try:
            claims = await self._claims(auth_header, activity)
        except jwt.PyJWTError as error:
            raise web.HTTPUnauthorized(text=f"The token was refused: {error}") from error
        tenants = {activity.conversation.tenant_id, (activity.channel_data or {}).get("tenant", {}).get("id")}
        if activity.channel_id != "msteams" or tenants - {None} != {self._microsoft.app.tenant}:
            raise web.HTTPForbidden(
                text="This bot serves Teams in the tenant that TEAMS_TENANT_ID names, and no other."
            )
        result = AuthenticateRequestResult()
        result.claims_identity = ClaimsIdentity(claims, is_authenticated=True)
        result.audience = self._microsoft.cloud.framework_url
        result.connector_factory = self
        return result

    async def create(self, service_url: str, audience: str | None = None) -> ConnectorClient:
        return ConnectorClient(object(), service_url, pipeline_type=lambda _: _Pipeline(self._microsoft))

    async def create_user_token_client(self, claims_identity: ClaimsIdentity) -> None:
        """Make no client, since the bot never acts as a user."""

    async def _claims(self, header: str, activity: Activity) -> Json:
        scheme, _, token = header.partition(" ")
        if scheme != "Bearer" or not token.isascii():
            raise jwt.InvalidTokenError("it is not a bearer token")
        key_id = jwt.get_unverified_header(token).get("kid", "")
        if key_id not in self._keys or time.monotonic() > self._keys_expire:
            await self.refresh_keys()
        key = self._keys.get(key_id)
        if key is None or "msteams" not in key.get("endorsements", ["msteams"]):
            raise jwt.InvalidTokenError("its key is not one of Teams'")
        claims = jwt.decode(
            token,
            jwt.PyJWK(key).key,
            algorithms=["RS256"],
            audience=self._microsoft.app.app_id,
            issuer=self._microsoft.cloud.framework_url,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "serviceurl"]},
        )
        if claims["serviceurl"] != activity.service_url:  # replies, and our token with them, go to this address
            raise jwt.InvalidTokenError("it is for another service address")
        return claims

    async def _fetch_keys(self) -> None:
        metadata = await self._microsoft.request("GET", self._microsoft.cloud.openid_url)
        published = await self._microsoft.request("GET", metadata["jwks_uri"])
        self._keys = {key["kid"]: key for key in published["keys"]}
        self._keys_expire = time.monotonic() + _KEY_SECONDS


class _Pipeline:
    """This pipeline signs the SDK's requests and carries them over aiohttp, once each.

    A failure is raised, not returned.
    """

    def __init__(self, microsoft: Microsoft) -> None:
        self._microsoft = microsoft

    async def run(self, request: Any, **_: object) -> SimpleNamespace:
        scope = self._microsoft.cloud.framework_url
        body = await self._microsoft.request(
            request.method, request.url, scope=scope, headers=request.headers, data=request.data
        )
        return SimpleNamespace(http_response=SimpleNamespace(status_code=200), context={"deserialized_data": body})
