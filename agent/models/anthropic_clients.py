"""The SDK's client for each place that serves the Messages API, signed in as is usual there."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncAnthropicFoundry, AsyncAnthropicVertex, omit

from agent.models.clouds import require_extra
from agent.models.endpoint import SILENCE_SECONDS, Endpoint
from core.errors import ConfigError, Refused, Unavailable
from core.redaction import redact

Client = AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicVertex
Errors = tuple[type[Exception], ...]


@dataclass(frozen=True)
class SignIn:
    """What a cloud's library raises when it gets no token."""

    refusals: Errors = ()
    outages: Errors = ()
    garbled: Errors = ()
    """What it raises for a stream that it cannot decode."""

    @contextmanager
    def explained(self, server: Endpoint) -> Iterator[None]:
        try:
            yield
        except (*self.outages, *self.refusals) as error:
            said = f"Signing in to {server.provider} failed: {redact(' '.join(str(error).split()))[:300].rstrip('.')}."
            if isinstance(error, self.outages) or getattr(error, "retryable", False):
                raise Unavailable(f"{said} Try again later.") from error
            raise Refused(f"{said} Check {server.key_setting}.") from error


def connect(server: Endpoint) -> tuple[Client, SignIn]:
    """Make the client. This may read files and ask for a token, so it belongs off the event loop."""
    options = {
        "base_url": server.url,
        "default_headers": server.headers(omit),
        "max_retries": 0,
        "timeout": SILENCE_SECONDS,
    }
    return _CLIENTS[server.provider](server, options)


def _anthropic(server: Endpoint, options: dict[str, Any]) -> tuple[Client, SignIn]:
    options["base_url"] = server.url.removesuffix("/v1")
    return AsyncAnthropic(api_key=server.token, **options), SignIn()


def _bedrock(server: Endpoint, options: dict[str, Any]) -> tuple[Client, SignIn]:
    require_extra("bedrock")  # even with a key, since its library decodes the stream
    from botocore import exceptions
    from botocore.eventstream import ParserError

    # The SDK raises a plain RuntimeError where it finds no credentials.
    refusals = (exceptions.BotoCoreError, exceptions.ClientError, RuntimeError)
    outages = (exceptions.ConnectionError, exceptions.HTTPClientError)
    client = AsyncAnthropicBedrock(api_key=server.key, aws_region=server.region, **options)
    return client, SignIn(refusals, outages, garbled=(ParserError,))


def _vertex(server: Endpoint, options: dict[str, Any]) -> tuple[Client, SignIn]:
    project = os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID")
    sign_in = SignIn()
    if not server.key:
        require_extra("vertex")
        import google.auth
        from google.auth.exceptions import GoogleAuthError, TransportError

        sign_in = SignIn((GoogleAuthError,), (TransportError,))
        with sign_in.explained(server):
            options["credentials"], its_project = google.auth.default(
                ["https://www.googleapis.com/auth/cloud-platform"]
            )
        project = project or its_project
    if not project:
        raise ConfigError("The Google sign-in names no project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
    return AsyncAnthropicVertex(region=server.region, project_id=project, access_token=server.key, **options), sign_in


def _foundry(server: Endpoint, options: dict[str, Any]) -> tuple[Client, SignIn]:
    options["base_url"] = server.url.removesuffix("/messages").removesuffix("/v1")  # the portal shows the whole path
    if server.key:
        return AsyncAnthropicFoundry(api_key=server.key, **options), SignIn()
    require_extra("foundry")
    from azure.core.exceptions import AzureError, ServiceRequestError, ServiceResponseError
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    token = get_bearer_token_provider(DefaultAzureCredential(), "https://ai.azure.com/.default")
    client = AsyncAnthropicFoundry(azure_ad_token_provider=lambda: asyncio.to_thread(token), **options)
    return client, SignIn((AzureError,), (ServiceRequestError, ServiceResponseError))


_CLIENTS: dict[str, Callable[[Endpoint, dict[str, Any]], tuple[Client, SignIn]]] = {
    "anthropic": _anthropic,
    "bedrock": _bedrock,
    "vertex": _vertex,
    "foundry": _foundry,
}
