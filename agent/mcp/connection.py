"""One connection to an MCP server. This is the only module that imports the SDK."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import JsonValue, SecretStr

from agent.mcp.protocol import Answer, RemoteTool
from agent.mcp.settings import McpServerSettings
from core.errors import Unavailable
from core.redaction import redact_all

_KEPT_STDERR_BYTES = 8000
_SHOWN_CHARACTERS = 300


class Connection:
    """A task of its own holds the SDK's client, which must be entered and left by the same task."""

    def __init__(self, settings: McpServerSettings) -> None:
        self._settings = settings
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self._stderr = _Tail()
        self._refused_status: int | None = None
        self._failure = "It closed the connection."
        self._tools: list[RemoteTool] = []
        self._is_closing = False
        self.task = asyncio.create_task(self._hold())

    @property
    def is_over(self) -> bool:
        return self._is_closing or self.task.done()

    async def tools(self) -> list[RemoteTool]:
        """Wait until the server has started, and return all the tools that it has."""
        await self._ready()
        return self._tools

    async def call(self, name: str, arguments: dict[str, JsonValue]) -> Answer:
        client = await self._ready()
        try:
            async with asyncio.timeout(self._settings.timeout):
                result = await client.call_tool(name, arguments)
        except Exception as error:  # whatever another team's program does, it costs only this call
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                return Answer(error.message, is_error=True)
            self.close()
            raise Unavailable(self._reason(error)) from error
        parts = [_text_of(part) for part in result.content]
        if not parts and result.structured_content is not None:
            parts = [json.dumps(result.structured_content, ensure_ascii=False)]
        return Answer("\n".join(parts), is_error=result.is_error)

    def close(self) -> None:
        """Begin to close. `task` ends once the server's process has."""
        if not self._is_closing:
            self._is_closing = True
            self.task.cancel()
            self._settled.set()

    async def _ready(self) -> Client:
        try:
            await asyncio.wait_for(self._settled.wait(), self._settings.timeout)
        except TimeoutError as error:
            self._failure = self._reason(error)
            self.close()
        if self._client is None or self.is_over:
            raise Unavailable(self._failure)
        return self._client

    async def _hold(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = await self._connect(stack)
                self._tools = await _all_tools(client)
                self._client = client
                self._settled.set()
                await asyncio.Future()
        except Exception as error:  # noqa: BLE001 (whoever waits for the connection reports it)
            self._failure = self._reason(error)
        finally:
            self._settled.set()

    async def _connect(self, stack: AsyncExitStack) -> Client:
        settings = self._settings
        if settings.url:
            http = httpx2.AsyncClient(
                headers=_revealed(settings.headers), timeout=None, event_hooks={"response": [self._note_status]}
            )
            transport = streamable_http_client(settings.url, http_client=await stack.enter_async_context(http))
        else:
            program, *args = settings.command
            server = StdioServerParameters(command=program, args=args, env=_revealed(settings.env), cwd=settings.folder)
            transport = stdio_client(server, await stack.enter_async_context(self._stderr.pipe()))
        return await stack.enter_async_context(Client(transport, validate_tool_results=False))

    async def _note_status(self, response: httpx2.Response) -> None:
        """Remember a refusal's status, which the SDK's error leaves out."""
        if response.request.method == "POST":
            self._refused_status = response.status_code if response.is_error else None

    def _reason(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"It gave no answer in {self._settings.timeout:g} seconds (`timeout`)."
        if self._refused_status:
            return f"It answered with HTTP {self._refused_status}. Check its `url` and `headers`."
        reason = _one_line(str(error) or type(error).__name__)[:_SHOWN_CHARACTERS].rstrip(".") + "."
        last_words = _one_line(self._stderr.data.decode(errors="replace"))[-_SHOWN_CHARACTERS:]
        if last_words:
            reason += f" It last printed: {last_words}"
        return reason


class _Tail(asyncio.Protocol):
    """Keeps the end of what a server prints. Sent straight to our log, it would not be masked."""

    data = b""

    def data_received(self, data: bytes) -> None:
        self.data = (self.data + data)[-_KEPT_STDERR_BYTES:]

    @asynccontextmanager
    async def pipe(self) -> AsyncIterator[TextIO]:
        reading, writing = os.pipe()
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self, os.fdopen(reading, "rb"))
        try:
            with os.fdopen(writing, "w") as end:
                yield end
        finally:
            transport.close()


async def _all_tools(client: Client) -> list[RemoteTool]:
    page = await client.list_tools()
    listed = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        listed += page.tools
    tools = []
    for tool in listed:
        only_reads = bool(tool.annotations and tool.annotations.read_only_hint)
        tools.append(RemoteTool(tool.name, tool.description or "", tool.input_schema, only_reads))
    return tools


def _text_of(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"{part.name}: {part.uri}"
    if isinstance(part, types.EmbeddedResource) and isinstance(part.resource, types.TextResourceContents):
        return part.resource.text
    return f"[A part of the type {part.type} is left out, since only text is read.]"


def _revealed(values: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: value.get_secret_value() for name, value in values.items()}


def _one_line(text: str) -> str:
    return " ".join(redact_all(text).split())
