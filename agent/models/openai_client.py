"""The connection that OpenAI's two protocols share."""

from collections.abc import Callable
from typing import cast
from urllib.parse import urlsplit

from openai import APIConnectionError, APIError, APIStatusError, AsyncOpenAI, AsyncStream, omit

from agent.models.endpoint import GARBLED, SILENCE_SECONDS, Endpoint, Json, estimated_input
from agent.models.model import Request, Usage


class OpenAIClient:
    def __init__(self, server: Endpoint) -> None:
        self._server = server
        self._client = AsyncOpenAI(
            api_key=server.token,
            base_url=server.url if urlsplit(server.url).path else f"{server.url}/v1",
            default_headers=server.headers(omit),
            max_retries=0,
            timeout=SILENCE_SECONDS,
        )

    async def stream(self, path: str, body: Json, request: Request, usage: Usage, add: Callable[[Json], None]) -> None:
        """Post the body, and hand each event of the reply to `add`."""
        content = self._server.encode(body)
        has_begun = False
        try:
            async with await self._client.post(
                path, content=content, cast_to=object, stream=True, stream_cls=AsyncStream[object]
            ) as events:
                usage.input = estimated_input(request, content)
                async for event in events:
                    add(cast("Json", event))
                    has_begun = True
        except APIStatusError as error:
            raise self._server.failure(error.status_code, error.body, error.response.headers) from error
        except APIConnectionError as error:
            raise self._server.unreachable(error) from error
        except APIError as error:
            raise self._server.failure_in_stream(error.body) from error
        except GARBLED as error:
            raise self._server.incomplete(has_begun=has_begun) from error
        if not has_begun:
            raise self._server.incomplete(has_begun=False)

    async def close(self) -> None:
        await self._client.close()


def count(usage: Usage, prompt: int | None, details: Json | None, output: int | None) -> None:
    """Take a server's own counts, in which the prompt includes its cached tokens."""
    if not prompt:
        return
    usage.cache_read = (details or {}).get("cached_tokens") or 0
    usage.cache_write = (details or {}).get("cache_write_tokens") or 0
    usage.input = max(prompt - usage.cache_read - usage.cache_write, 0)
    usage.output = output or usage.output
