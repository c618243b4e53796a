"""Chat completions, which most servers other than OpenAI speak."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from typing import cast
from urllib.parse import urlsplit
from uuid import uuid4

from agent.messages import Entry, Image, Part, Text, Thinking, ToolCall, ToolResult
from agent.models.endpoint import (
    CHARACTERS_PER_TOKEN,
    Endpoint,
    Json,
    arguments_in,
    as_object,
    cut_off,
    declined,
    result_text,
)
from agent.models.model import Reply, Request, Usage
from agent.models.openai_client import OpenAIClient, count

_KNOWN_IN_DELTA = {"role", "content", "refusal", "tool_calls", "function_call", "annotations", "index", "type"}
_KNOWN_IN_CALL = {"index", "id", "type", "function"}


class OpenAIModel:
    def __init__(self, server: Endpoint) -> None:
        self._server = server
        self._client = OpenAIClient(server)

    async def reply(self, request: Request, usage: Usage, on_text: Callable[[str], None]) -> Reply:
        completion = _Completion(request.model, usage, on_text)
        body = {**_body(request), limit_field(self._server.url): request.max_tokens}
        await self._client.stream("/chat/completions", body, request, usage, completion.add)
        match completion.finish_reason:
            case "length":
                return cut_off(completion.entry())
            case "content_filter":
                raise declined()
            case None | "error" | "abort" | "insufficient_system_resource":
                raise self._server.incomplete()
        return Reply(completion.entry())

    async def close(self) -> None:
        await self._client.close()


def limit_field(url: str) -> str:
    """Name the output limit's field. OpenAI's newer models refuse the older name; some servers ignore the newer."""
    is_openai = (urlsplit(url).hostname or "").endswith((".openai.com", ".azure.com"))
    return "max_completion_tokens" if is_openai else "max_tokens"


def _body(request: Request) -> Json:
    functions = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in request.tools]
    system = [{"role": "system", "content": request.system}] if request.system.strip() else []
    return {
        "model": request.model,
        "stream": True,
        "stream_options": {"include_usage": True},
        "tools": [{"type": "function", "function": function} for function in functions] or None,
        "messages": [*system, *_messages(request.entries, request.model)],
        "reasoning_effort": request.effort,
    }


def _messages(entries: Sequence[Entry], model: str) -> Iterator[Json]:
    """Convert the entries. Neighbours of one role are merged, since many chat templates insist that roles alternate."""
    spoken = (entry for entry in entries if entry.text.strip() or _holds_more_than_text(entry))
    for role, neighbours in groupby(spoken, key=lambda entry: entry.role):
        merged = Entry(role, tuple(part for entry in neighbours for part in entry.parts))
        if role == "user":
            yield from _from_user(merged)
        else:
            yield _from_assistant(merged, model)


def _holds_more_than_text(entry: Entry) -> bool:
    return any(isinstance(part, (Image, ToolCall, ToolResult)) for part in entry.parts)


def _from_user(entry: Entry) -> Iterator[Json]:
    content: list[Json] = []
    for part in entry.parts:
        if isinstance(part, ToolResult):
            yield {"role": "tool", "tool_call_id": part.call_id, "content": result_text(part)}
        elif isinstance(part, Image):
            content.append({"type": "image_url", "image_url": {"url": f"data:{part.media_type};base64,{part.base64}"}})
        elif isinstance(part, Text) and part.text.strip():
            content.append({"type": "text", "text": part.text})
    if content:  # a plain string where it can be, as text-only servers take nothing else
        if any("image_url" in item for item in content):
            yield {"role": "user", "content": content}
        else:
            yield {"role": "user", "content": entry.text}


def _from_assistant(entry: Entry, model: str) -> Json:
    message: Json = {"role": "assistant", "content": entry.text}
    for part in entry.parts:
        if isinstance(part, ToolCall):
            function = {"name": part.name, "arguments": json.dumps(as_object(part.arguments), ensure_ascii=False)}
            opaque = cast("Json", (part.opaque or {}).get(model, {}))
            message.setdefault("tool_calls", []).append(
                {**opaque, "id": part.id, "type": "function", "function": function}
            )
        elif isinstance(part, Thinking) and "type" not in part.block:  # the other protocols' blocks have a type
            message |= part.block
    return message


def _gather(opaque: Json, piece: Json, known: Collection[str] = ()) -> None:
    """Add the fields that are the server's own, such as Gemini's thought signature, to those that came before."""
    for name, value in piece.items():
        if name in known or value in (None, "", [], {}):
            continue
        before = opaque.get(name)
        if isinstance(before, dict) and isinstance(value, dict):
            _gather(before, value)
        elif isinstance(before, list) or (isinstance(before, str) and name.startswith("reasoning")):
            opaque[name] += value
        else:
            opaque[name] = value


class _Completion:
    """A reply as its chunks arrive."""

    def __init__(self, model: str, usage: Usage, on_text: Callable[[str], None]) -> None:
        self.finish_reason: str | None = None
        self._usage = usage
        self._on_text = on_text
        self._text: list[str] = []
        self._model = model
        self._opaque: Json = {}
        self._calls: list[Json] = []
        self._call_at: dict[int | None, Json] = {}
        self._characters = 0

    def add(self, chunk: Json) -> None:
        for choice in (chunk.get("choices") or [])[:1]:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            delta = choice.get("delta") or {}
            _gather(self._opaque, delta, _KNOWN_IN_DELTA)
            self._estimate(delta.get("reasoning_content") or delta.get("reasoning") or "")
            for piece in delta.get("tool_calls") or []:
                self._extend_call(piece)
            text = delta.get("content") or delta.get("refusal")
            if text:
                self._keep(self._text, text)
                self._on_text(text)
        counted = chunk.get("usage") or {}
        prompt = counted.get("prompt_tokens") or 0
        # Gemini's thinking is billed as output, but shows only in the total.
        output = max(counted.get("completion_tokens") or 0, (counted.get("total_tokens") or 0) - prompt)
        count(self._usage, prompt, counted.get("prompt_tokens_details"), output)

    def _keep(self, pieces: list[str], piece: str | None) -> None:
        if piece:
            pieces.append(piece)
            self._estimate(piece)

    def _estimate(self, piece: str) -> None:
        self._characters += len(piece)
        self._usage.output = max(self._usage.output, self._characters // CHARACTERS_PER_TOKEN)

    def _extend_call(self, piece: Json) -> None:
        index = piece.get("index")
        given_id = piece.get("id")
        function = piece.get("function") or {}
        call = self._call_at.get(index)
        # Some servers give every call the same index, or none; some repeat an id, or give none.
        if call is None or (function.get("name") and (index is None or given_id not in (None, "", call["given_id"]))):
            is_usable = given_id and all(given_id != other["id"] for other in self._calls)
            call_id = given_id if is_usable else uuid4().hex
            call = {"id": call_id, "given_id": given_id, "name": "", "arguments": [], "opaque": {}}
            self._call_at[index] = call
            self._calls.append(call)
        call["name"] = call["name"] or function.get("name") or ""
        self._keep(call["arguments"], function.get("arguments"))
        _gather(call["opaque"], piece, _KNOWN_IN_CALL)

    def entry(self) -> Entry:
        parts: list[Part] = []
        if self._opaque:
            parts.append(Thinking(self._opaque))
        text = "".join(self._text)
        if text.strip():
            parts.append(Text(text))
        for call in self._calls:
            opaque = {self._model: call["opaque"]} if call["opaque"] else None
            parts.append(ToolCall(call["id"], call["name"], arguments_in("".join(call["arguments"])), opaque=opaque))
        return Entry("assistant", tuple(parts))
