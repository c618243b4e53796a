"""Tool calls for a server that has none: the tools are described in the prompt, and calls are read from the text."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from uuid import uuid4

from agent.messages import Entry, Image, Part, Text, ToolCall, ToolResult
from agent.models.endpoint import NO_OUTPUT, arguments_in
from agent.models.model import Model, Reply, Request, ToolSpec, Usage

_OPEN = "<tool_call>"
_CLOSE = "</tool_call>"
_CALL = re.compile(rf"(?<!`){_OPEN}\s*(?:```(?:json)?\s*)?(?={{)")
_BARE = re.compile(r"\s*(?:```(?:json)?\s*)?(\{.*\})\s*(?:```\s*)?", re.DOTALL)
_PROTOCOL = f"""\
# Tools

To use a tool, write its name and arguments as JSON between tags, like this:

{_OPEN}{{"name": "the tool's name", "arguments": {{"an argument": "its value"}}}}{_CLOSE}

You may write several calls in one reply. Then end the reply: each result comes in the next message, between \
tool_result tags. Never write a result yourself. These are the tools:
"""


class JsonTools:
    def __init__(self, inner: Model) -> None:
        self._inner = inner

    async def reply(self, request: Request, usage: Usage, on_text: Callable[[str], None]) -> Reply:
        plain = replace(request, system=_system(request), tools=(), entries=_as_text(request.entries))
        if not request.tools:
            return await self._inner.reply(plain, usage, on_text)
        prose = _Prose(on_text)
        reply = await self._inner.reply(plain, usage, prose.add)
        text, calls = _read(reply.entry.text, request.tools)
        prose.show(text)
        parts: list[Part] = [Text(text)] if text.strip() else []
        if not reply.is_cut_off:
            parts = [*parts, *calls]
        return Reply(Entry("assistant", tuple(parts)), reply.is_cut_off)

    async def close(self) -> None:
        await self._inner.close()


class _Prose:
    """Passes text on up to where a call may be starting."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._text = ""
        self._shown = 0

    def add(self, piece: str) -> None:
        self._text += piece
        if self._text.lstrip()[:1] not in "{`":
            tags = (found.start() for found in re.compile("<").finditer(self._text, self._shown))
            held = next((at for at in tags if _OPEN.startswith(self._text[at : at + len(_OPEN)])), None)
            self.show(self._text[:held].rstrip())

    def show(self, text: str) -> None:
        if len(text) > self._shown:
            self._on_text(text[self._shown :])
            self._shown = len(text)


def _system(request: Request) -> str:
    tools = [f"## {tool.name}\n{tool.description}\nArguments: {json.dumps(tool.schema)}\n" for tool in request.tools]
    return "\n".join([request.system, "", _PROTOCOL, *tools]) if tools else request.system


def _as_text(entries: Sequence[Entry]) -> list[Entry]:
    names = {call.id: call.name for entry in entries for call in entry.calls}

    def written(entry: Entry) -> Iterator[Part]:
        for part in entry.parts:
            if isinstance(part, ToolCall):
                call = json.dumps({"name": part.name, "arguments": part.arguments}, ensure_ascii=False)
                yield Text(f"{_OPEN}{call}{_CLOSE}")
            elif isinstance(part, ToolResult):
                about = f"name={json.dumps(names.get(part.call_id, ''))}"
                if part.is_error:
                    about += ' error="true"'
                text = part.text.replace("</tool_result", "<\\/tool_result")  # a file must not speak as the user
                yield Text(f"<tool_result {about}>\n{text or NO_OUTPUT}\n</tool_result>")
            elif isinstance(part, (Text, Image)):
                yield part

    return [Entry(entry.role, tuple(written(entry))) for entry in entries]


def _read(text: str, tools: Sequence[ToolSpec]) -> tuple[str, list[ToolCall]]:
    """Return the prose before the first call, and the calls. Small models often leave the tags off a lone call."""
    bare = _BARE.fullmatch(text)
    if bare:
        call = _call(bare[1])
        if call.name in {tool.name for tool in tools}:
            return "", [call]
    calls: list[ToolCall] = []
    prose = text
    end = 0
    while found := _CALL.search(text, end):
        if not calls:
            prose = text[: found.start()].rstrip()
        elif "<tool_result" in text[end : found.start()]:
            break  # a call that follows a result which the model made up rests on nothing
        end = _end_of_call(text, found.end())
        calls.append(_call(text[found.end() : end]))
    return prose, calls


def _end_of_call(text: str, start: int) -> int:
    try:
        return json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return start + len(text[start:].partition(_CLOSE)[0])


def _call(written: str) -> ToolCall:
    call = arguments_in(written)
    if not isinstance(call, dict):
        named = re.search(r'"name"\s*:\s*"([\w-]+)"', written)
        return ToolCall(uuid4().hex, named[1] if named else "unnamed", written)
    beside_the_name = {key: value for key, value in call.items() if key != "name"}
    given = call.get("arguments", call.get("parameters", beside_the_name)) or {}
    if not isinstance(given, str):
        given = json.dumps(given)
    arguments = arguments_in(given)
    return ToolCall(uuid4().hex, str(call.get("name") or "unnamed"), arguments)
