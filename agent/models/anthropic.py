"""The Messages API, at Anthropic, in a cloud, or at any server that speaks it."""

import json
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import cast

from anthropic import APIConnectionError, APIStatusError, AsyncStream

from agent.messages import Entry, Image, Part, Text, Thinking, ToolCall, ToolResult
from agent.models.anthropic_clients import connect
from agent.models.endpoint import (
    CHARACTERS_PER_TOKEN,
    GARBLED,
    NO_OUTPUT,
    Endpoint,
    Json,
    arguments_in,
    as_object,
    cut_off,
    declined,
    estimated_input,
)
from agent.models.model import ContextTooLong, Reply, Request, Usage
from core.errors import Refused

_CACHED = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_USAGE = {
    "input_tokens": "input",
    "cache_read_input_tokens": "cache_read",
    "cache_creation_input_tokens": "cache_write",
    "output_tokens": "output",
}


class AnthropicModel:
    def __init__(self, server: Endpoint) -> None:
        self._server = server
        self._client, self._sign_in = connect(server)
        self._garbled: tuple[type[Exception], ...] = (*GARBLED, *self._sign_in.garbled)

    async def reply(self, request: Request, usage: Usage, on_text: Callable[[str], None]) -> Reply:
        message = _Message(usage, on_text)
        content = self._server.encode(_body(request))
        try:
            async with await self._post(content) as events:
                usage.input = estimated_input(request, content)
                async for event in events:
                    message.add(cast("Json", event))
            return self._ending(message)
        except APIStatusError as error:
            if error.status_code == 200:
                raise self._server.failure_in_stream(error.body) from error
            raise self._server.failure(error.status_code, error.body, error.response.headers) from error
        except APIConnectionError as error:
            raise self._server.unreachable(error) from error
        except self._garbled as error:
            raise self._server.incomplete(has_begun=message.has_begun) from error

    async def _post(self, content: bytes) -> AsyncStream[object]:
        """Ask for plain events: the SDK's own accumulator builds a typed snapshot for each delta."""
        payload: Json = {"content": content}
        if self._server.provider in ("bedrock", "vertex"):  # their clients move the model from the body to the path
            payload = {"body": json.loads(content)}
        with self._sign_in.explained(self._server):
            return await self._client.post(
                "/v1/messages", cast_to=object, stream=True, stream_cls=AsyncStream[object], **payload
            )

    def _ending(self, message: "_Message") -> Reply:
        match message.stop_reason:
            case "end_turn" | "tool_use" | "stop_sequence":
                return Reply(message.entry())
            case "max_tokens":
                return cut_off(message.entry())
            case "refusal":
                raise declined()
            case "model_context_window_exceeded":
                raise ContextTooLong("The reply ran past the model's context window. Set agent.context_window to fit.")
            case None | "pause_turn" | "schema_enforcement_failed":
                raise self._server.incomplete(has_begun=message.has_begun)
        raise Refused(f"The model stopped for an unknown reason, {message.stop_reason}. Upgrade Threadsmith.")

    async def close(self) -> None:
        await self._client.close()


def _body(request: Request) -> Json:
    tools = [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools]
    messages = _messages(request.entries)
    # A mark looks only 20 blocks back for a cached prefix, which one round of parallel calls can exceed.
    # So the place where the previous request ended is marked again.
    for message in [message for message in messages if message["role"] == "user"][-2:]:
        message["content"][-1] |= _CACHED
    return {
        "model": request.model,
        "max_tokens": request.max_tokens,
        "stream": True,
        "tools": tools or None,
        "system": [{"type": "text", "text": request.system, **_CACHED}] if request.system.strip() else None,
        "messages": messages,
        "output_config": {"effort": request.effort} if request.effort else None,
    }


def _messages(entries: Sequence[Entry]) -> list[Json]:
    converted = [(entry.role, _blocks(entry)) for entry in entries]
    spoken = [(role, blocks) for role, blocks in converted if blocks]
    messages = []
    for role, neighbours in groupby(spoken, key=lambda pair: pair[0]):
        content = [block for _, blocks in neighbours for block in blocks]
        content.sort(key=lambda block: block["type"] != "tool_result")
        messages.append({"role": role, "content": content})
    return messages


def _blocks(entry: Entry) -> list[Json]:
    blocks = [block for block in map(_block, entry.parts) if block]
    while blocks and blocks[-1]["type"] in _THINKING:  # the API refuses a message that ends in thought
        blocks.pop()
    return blocks


def _block(part: Part) -> Json | None:
    if isinstance(part, ToolResult):
        text = part.text if part.text.strip() else NO_OUTPUT
        return {"type": "tool_result", "tool_use_id": part.call_id, "content": text, "is_error": part.is_error}
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": as_object(part.arguments)}
    if isinstance(part, Thinking):
        return part.block if part.block.get("type") in _THINKING else None
    if isinstance(part, Image):
        return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.base64}}
    return {"type": "text", "text": part.text} if part.text.strip() else None


class _Message:
    """A reply as its events arrive."""

    def __init__(self, usage: Usage, on_text: Callable[[str], None]) -> None:
        self.stop_reason: str | None = None
        self.has_begun = False
        self._usage = usage
        self._on_text = on_text
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, dict[str, list[str]]] = {}
        self._characters = 0

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self.has_begun = True
                self._count(event["message"].get("usage") or {})
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                self._extend(self._pieces.setdefault(event["index"], {}), event["delta"])
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason")
                self._count(event.get("usage") or {})

    def _count(self, reported: Json) -> None:
        counts = {ours: reported[theirs] for theirs, ours in _USAGE.items() if reported.get(theirs) is not None}
        counts_the_prompt = any(tokens for kind, tokens in counts.items() if kind != "output")
        for kind, tokens in counts.items():
            if tokens or (kind == "input" and counts_the_prompt):  # zeros alone stand for "not counted"
                setattr(self._usage, kind, tokens)

    def _extend(self, pieces: dict[str, list[str]], delta: Json) -> None:
        for name in ("text", "partial_json", "thinking", "signature"):
            piece = delta.get(name)
            if piece:
                pieces.setdefault(name, []).append(piece)
                self._characters += len(piece)
        self._usage.output = max(self._usage.output, self._characters // CHARACTERS_PER_TOKEN)
        text = delta.get("text")
        if text:
            self._on_text(text)

    def entry(self) -> Entry:
        parts: list[Part] = []
        for index, start in self._blocks.items():
            added = self._pieces.get(index, {})
            block = start | {name: (start.get(name) or "") + "".join(pieces) for name, pieces in added.items()}
            if block["type"] == "text" and block["text"].strip():
                parts.append(Text(block["text"]))
            elif block["type"] == "tool_use":
                written = block.get("partial_json") or json.dumps(block.get("input") or {})
                parts.append(ToolCall(block["id"], block["name"], arguments_in(written)))
            elif block["type"] in _THINKING:
                parts.append(Thinking(block))
        return Entry("assistant", tuple(parts))
