"""This module reaches an API through its synchronous SDK, in a thread."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from ssl import SSLCertVerificationError
from typing import TypeVar

import requests
from urllib3.exceptions import NewConnectionError

from core.errors import ConfigError
from trackers.api import Api, Headers, Request

T = TypeVar("T")


class SdkApi(Api, ABC):
    @abstractmethod
    def _through_sdk(self, request: Request) -> tuple[str, Headers]: ...

    async def _exchange(self, request: Request) -> tuple[str, Headers]:
        return await self._in_thread(lambda: self._through_sdk(request))

    async def _in_thread(self, call: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(call)
        except requests.RequestException as error:
            cause = getattr(error.args[0], "reason", None) if error.args else None
            # Any other TLS error can come after the request was sent, and so is unclear.
            if any(isinstance(reason, SSLCertVerificationError) for reason in getattr(cause, "args", ())):
                advice = "Name its authority in REQUESTS_CA_BUNDLE."
                raise ConfigError(f"The certificate of {self.service} is not trusted. {advice}") from error
            is_unsent = isinstance(error, requests.ConnectTimeout) or isinstance(cause, NewConnectionError)
            raise self._unanswered(error, is_unsent) from error

    def _watch(self, session: requests.Session) -> None:
        """Check each answer before the SDK sees it, which would follow a redirect or sleep without a bound."""
        session.auth = lambda request: request  # or requests would sign in from ~/.netrc instead
        session.hooks["response"].append(lambda got, **_: self._check(got.status_code, got.headers, got.text))
