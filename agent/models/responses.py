"""OpenAI's Responses API. The server stores nothing: each request carries the earlier reasoning, encrypted."""

import json
from collections.abc import Callable, Iterator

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
from agent.models.names import gpt_takes_effort
from agent.models.openai_client import OpenAIClient, count

_LABELS = "item_labels"
"""The type of our block with the next item's id and phase. The API takes an id only beside its reasoning, so the
two are kept and dropped together, as thinking."""
_LEAST_OUTPUT_TOKENS = 16


class ResponsesModel:
    def __init__(self, server: Endpoint) -> None:
        self._server = server
        self._client = OpenAIClient(server)

    async def reply(self, request: Request, usage: Usage, on_text: Callable[[str], None]) -> Reply:
        body = _body(request)
        response = _Response(body["max_output_tokens"], usage, on_text)
        await self._client.stream("/responses", body, request, usage, response.add)
        if response.error:
            raise self._server.failure_in_stream(response.error)
        match response.ending:
            case "completed":
                return Reply(Entry("assistant", tuple(response.parts)))
            case "max_output_tokens":
                return cut_off(Entry("assistant", tuple(Text(text) for text in [response.text] if text.strip())))
            case "content_filter" | "refusal":
                raise declined()
        raise self._server.incomplete()

    async def close(self) -> None:
        await self._client.close()


def _body(request: Request) -> Json:
    # Left unsaid, `strict` is on, and the model must then fill in every optional argument.
    tools = [
        {"type": "function", "name": t.name, "description": t.description, "parameters": t.schema, "strict": False}
        for t in request.tools
    ]
    body: Json = {
        "model": request.model,
        "stream": True,
        "store": False,
        "max_output_tokens": max(request.max_tokens, _LEAST_OUTPUT_TOKENS),
        "instructions": request.system.strip() or None,
        "tools": tools or None,
        "input": _input(request),
    }
    if request.effort:
        body["reasoning"] = {"effort": request.effort}
    if request.effort or gpt_takes_effort(request.model):
        body["include"] = ["reasoning.encrypted_content"]
    return body


def _input(request: Request) -> list[Json]:
    items: list[Json] = []
    for entry in request.entries:
        if entry.role == "assistant":
            items += _from_assistant(entry)
        else:
            items += _from_user(entry)
    return items


def _from_user(entry: Entry) -> Iterator[Json]:
    content: list[Json] = []
    for part in entry.parts:
        if isinstance(part, ToolResult):
            yield {"type": "function_call_output", "call_id": part.call_id, "output": result_text(part)}
        elif isinstance(part, Image):
            url = f"data:{part.media_type};base64,{part.base64}"
            content.append({"type": "input_image", "image_url": url, "detail": "auto"})
        elif isinstance(part, Text) and part.text.strip():
            content.append({"type": "input_text", "text": part.text})
    if content:
        yield {"type": "message", "role": "user", "content": content}


def _from_assistant(entry: Entry) -> Iterator[Json]:
    """Convert a reply. Reasoning is held back until an item follows it, since the API refuses it alone."""
    reasoning: list[Json] = []
    labels: Json = {}
    for part in entry.parts:
        if isinstance(part, Thinking) and part.block.get("type") == "reasoning":
            reasoning.append(part.block)
        elif isinstance(part, Thinking) and part.block.get("type") == _LABELS:
            labels = part.block
        elif isinstance(part, ToolCall) or (isinstance(part, Text) and part.text.strip()):
            yield from reasoning
            yield labels | _item(part)
            reasoning = []
            labels = {}


def _item(part: Text | ToolCall) -> Json:
    if isinstance(part, Text):
        content = [{"type": "output_text", "text": part.text, "annotations": []}]
        return {"type": "message", "role": "assistant", "status": "completed", "content": content}
    arguments = json.dumps(as_object(part.arguments), ensure_ascii=False)
    return {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": arguments}


class _Response:
    """A reply as its events arrive."""

    def __init__(self, limit: int, usage: Usage, on_text: Callable[[str], None]) -> None:
        self.ending: str | None = None
        self.error: Json | None = None
        self.parts: list[Part] = []
        self.text = ""
        self._limit = limit
        self._usage = usage
        self._on_text = on_text
        self._characters = 0
        self._has_lost_reasoning = False

    def add(self, event: Json) -> None:
        kind = event["type"]
        if kind.endswith(".delta"):
            self._characters += len(event["delta"])
            self._usage.output = max(self._usage.output, self._characters // CHARACTERS_PER_TOKEN)
        match kind:
            case "response.output_text.delta":
                self.text += event["delta"]
                self._on_text(event["delta"])
            case "response.refusal.delta":
                self.ending = "refusal"
            case "response.output_item.done":
                self._keep(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end(event["response"])
            case "error":
                self.error = event

    def _keep(self, item: Json) -> None:
        if item["type"] == "reasoning":
            if item.get("encrypted_content"):
                self.parts.append(Thinking({name: value for name, value in item.items() if value is not None}))
            else:  # sent back, it would only refer to something that the server did not store
                self._has_lost_reasoning = True
        elif item["type"] == "function_call":
            self.parts += [self._labels(item), ToolCall(item["call_id"], item["name"], arguments_in(item["arguments"]))]
        elif item["type"] == "message":
            text = "".join(piece.get("text") or "" for piece in item["content"])
            if text.strip():
                self.parts += [self._labels(item), Text(text)]

    def _labels(self, item: Json) -> Thinking:
        names = ("phase",) if self._has_lost_reasoning else ("id", "phase")
        return Thinking({"type": _LABELS} | {name: item[name] for name in names if item.get(name)})

    def _end(self, response: Json) -> None:
        counted = response.get("usage") or {}
        output = counted.get("output_tokens")
        count(self._usage, counted.get("input_tokens"), counted.get("input_tokens_details"), output)
        self.error = response.get("error")
        self.ending = self.ending or (response.get("incomplete_details") or {}).get("reason") or response["status"]
        if self.ending == "completed" and (output or 0) >= self._limit:  # llama.cpp does not say that it cut the reply
            self.ending = "max_output_tokens"
