"""A strict model server with scripted replies. It speaks the Messages API and chat completions.

async with FakeModel() as fake:
    fake.script(call("read_file", path="a.py"), lambda seen: say(f"It holds {seen.results[0]}"))
    model = model_for(fake.settings())  # or start a process with fake.env
"""

import asyncio
import inspect
import json
from collections import deque
from dataclasses import dataclass, field, replace
from uuid import uuid4

from aiohttp import web

from agent.settings import AgentSettings
from tests.fakes import model_rules as rules
from tests.fakes.service import FakeService

KEY = "fake-model-key-0123456789"
_FINISH = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


@dataclass(frozen=True)
class Turn:
    """One scripted reply. The methods give a changed copy; faults strike before the reply's last piece."""

    text: str = ""
    calls: tuple = ()
    stop: str | None = None
    usage: dict | None = None
    fault: str | None = None
    raw: tuple = ()
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)

    def using(self, input=0, output=0, cache_read=0, cache_write=0):
        """Report these tokens, instead of an estimate with a simulated cache."""
        return replace(self, usage={"input": input, "output": output, "read": cache_read, "write": cache_write})

    def stopping(self, reason):
        """End with this stop reason of the Messages API, such as `max_tokens` or `refusal`."""
        return replace(self, stop=reason)

    def broken(self, error_type="overloaded_error"):
        """An error event in mid-stream."""
        return replace(self, fault=error_type)

    def ended_early(self):
        return replace(self, fault="end")

    def dropped(self):
        """The connection is cut in mid-stream."""
        return replace(self, fault="drop")

    def stalled(self):
        """Set `.reached` in mid-stream, and go on once `.release` is set."""
        return replace(self, fault="stall")


def say(text):
    return Turn(text)


def events(*payloads):
    """These very events or chunks, for the habits of other servers. A string is sent as it is."""
    return Turn(raw=tuple(_raw(payload) for payload in payloads))


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, written):
    """A call whose arguments are this text, be it JSON or not."""
    return Turn(calls=((name, written),))


def written_call(name, /, **arguments):
    """A call as text, for `native_tool_calling: false`."""
    return say(f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>")


def calls(*turns):
    """Parallel calls in one reply. A `say` among them is its text."""
    return Turn("".join(turn.text for turn in turns), tuple(one for turn in turns for one in turn.calls))


def pass_probe(seen):
    """The replies of a model that passes `doctor`."""
    return say(seen.results[0]) if seen.results else call("read_code", door="front")


def _text_of(content):
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text_of, content)))
    if not isinstance(content, dict):
        return content or ""
    if content.get("type") == "tool_use":
        return json.dumps(content["input"], ensure_ascii=False)
    if "function" in content:
        return content["function"]["arguments"]
    return _text_of([content.get("text"), content.get("content"), content.get("tool_calls")])


class Seen(dict):
    """A request's body, in either protocol."""

    @property
    def system(self):
        return _text_of([self.get("system"), *(m for m in self["messages"] if m["role"] == "system")])

    @property
    def text(self):
        """All the text: system prompt, messages, arguments and results."""
        return _text_of([self.get("system"), *self["messages"]])

    @property
    def last(self):
        """The text and results since the model's last reply."""
        return _text_of(self._news())

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.get("tools", [])]

    @property
    def results(self):
        """The text of each result of the model's last calls."""
        found = [m for m in self._news() if m["role"] == "tool"]
        found += [block for block in self._blocks(self._news()) if block["type"] == "tool_result"]
        return [_text_of(result) for result in found]

    @property
    def images(self):
        return [
            block for block in self._blocks(self["messages"]) if block["type"] in ("image", "image_url", "input_image")
        ]

    def _news(self):
        spoke = [at for at, message in enumerate(self["messages"]) if message["role"] in ("assistant", "system")]
        return self["messages"][max(spoke, default=-1) + 1 :]

    @staticmethod
    def _blocks(messages):
        return [block for m in messages if isinstance(m["content"], list) for block in m["content"]]


class FakeModel(FakeService):
    """Replies come from the script, and after it from `respond`, a function (async or not) of the `Seen`.

    A request with no reply left is refused, and fails the test when the fake closes. So does a function that raises.
    """

    def __init__(self, *, key=KEY, context_window=1_000_000, piece=40):
        super().__init__()
        self.key, self.context_window, self.piece = key, context_window, piece
        self.respond = None
        self.seen, self.headers, self.refused, self.problems = [], [], [], []
        self.remaining = deque()
        self._cache = set()
        self.app.router.add_post("/v1/messages", self._messages)
        self.app.router.add_post("/v1/chat/completions", self._completions)

    async def __aexit__(self, *raised):
        await super().__aexit__(*raised)
        assert not self.problems, "\n".join(self.problems)

    def script(self, *turns):
        self.remaining.extend(turns)

    @property
    def env(self):
        urls = {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1"}
        return urls | ({"ANTHROPIC_API_KEY": self.key, "OPENAI_API_KEY": self.key} if self.key else {})

    def settings(self, **others):
        return AgentSettings(**{"base_url": self.url, "api_key": self.key, **others})

    async def _messages(self, request, read=Seen, frame=str.encode):
        seen = await self._admit(request, rules.check_messages, read)
        turn, prefix = await self._next_turn(seen), rules.Prefix(seen)
        usage = turn.usage or {**prefix.tokens(self._cache), "output": self._output(turn)}
        return await self._stream(request, turn, *self._events(turn, usage, prefix.signature), frame)

    async def _completions(self, request):
        seen = await self._admit(request, rules.check_completions)
        turn = await self._next_turn(seen)
        usage = turn.usage or {"input": len(seen.text) // 4, "read": 0, "write": 0, "output": self._output(turn)}
        return await self._stream(request, turn, *self._chunks(turn, usage, seen.get("stream_options")))

    async def _is_signed_in(self, request):
        return not self.key or request.headers.get("Authorization") == f"Bearer {self.key}"

    async def _admit(self, request, check, read=Seen):
        self.headers.append(request.headers)
        if not await self._is_signed_in(request):
            raise self._refusal("invalid API key", web.HTTPUnauthorized, "authentication_error")
        try:
            seen = read(await request.json())
            check(seen)
            rules.require(seen.get("stream"), "this fake only streams")
            tokens = len(seen.text) // 4
            rules.require(tokens <= self.context_window, f"prompt is too long: {tokens} tokens > {self.context_window}")
        except rules.Invalid as invalid:
            raise self._refusal(str(invalid)) from None
        self.seen.append(seen)
        return seen

    def _refusal(self, message, status=web.HTTPBadRequest, kind="invalid_request_error"):
        self.refused.append(message)
        body = {"type": "error", "error": {"type": kind, "message": message}}
        return status(text=json.dumps(body), content_type="application/json")

    async def _next_turn(self, seen):
        turn = self.remaining.popleft() if self.remaining else self.respond
        try:
            turn = turn(seen) if callable(turn) else turn
            turn = await turn if inspect.isawaitable(turn) else turn
            assert turn, f"no reply is left for request {len(self.seen)}, which ends: {seen.last[-500:]}"
        except Exception as error:
            self.problems.append(f"The fake model's script failed: {error!r}")
            raise self._refusal(self.problems[-1]) from error
        return turn

    @staticmethod
    def _output(turn):
        return (len(turn.text) + sum(len(written) for _, written in turn.calls)) // 4 + 1

    def _pieces(self, text):
        return [text[at : at + self.piece] for at in range(0, len(text), self.piece)]

    def _events(self, turn, usage, signature):
        """The stream up to where a fault strikes, and the rest."""
        counts = {
            "input_tokens": usage["input"],
            "cache_read_input_tokens": usage["read"],
            "cache_creation_input_tokens": usage["write"],
            "output_tokens": 1,
        }
        start = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": counts}
        thought = {"type": "thinking", "thinking": "", "signature": ""}
        blocks = [(thought, [{"type": "signature_delta", "signature": signature}])]
        if turn.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in self._pieces(turn.text)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for name, written in turn.calls:
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *self._pieces(written)]]
            blocks.append(({"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}, deltas))
        events = [sse_event("message_start", message=start), sse_event("ping")]
        for index, (block, deltas) in enumerate(blocks):
            events.append(sse_event("content_block_start", index=index, content_block=block))
            events += [sse_event("content_block_delta", index=index, delta=delta) for delta in deltas]
            events.append(sse_event("content_block_stop", index=index))
        ending = sse_event(
            "message_delta", delta={"stop_reason": _stop(turn)}, usage={"output_tokens": usage["output"]}
        )
        return events[:-1], [events[-1], ending, sse_event("message_stop")]

    def _chunks(self, turn, usage, options):
        deltas = [{"role": "assistant", "content": None}, *({"content": piece} for piece in self._pieces(turn.text))]
        for index, (name, written) in enumerate(turn.calls):
            opening = {"index": index, "id": f"call_{uuid4().hex}", "function": {"name": name, "arguments": ""}}
            rest = [{"index": index, "function": {"arguments": piece}} for piece in self._pieces(written)]
            deltas += [{"tool_calls": [piece]} for piece in (opening, *rest)]
        ending = [_chunk(choices=[{"index": 0, "delta": {}, "finish_reason": _FINISH[_stop(turn)]}])]
        if options and options["include_usage"]:
            counts = {
                "prompt_tokens": usage["input"] + usage["read"] + usage["write"],
                "prompt_tokens_details": {"cached_tokens": usage["read"], "cache_write_tokens": usage["write"]},
                "completion_tokens": usage["output"],
            }
            ending.append(_chunk(choices=[], usage=counts))
        return [_chunk(choices=[{"index": 0, "delta": delta}]) for delta in deltas], [*ending, "data: [DONE]\n\n"]

    @staticmethod
    async def _stream(request, turn, opening, ending, frame=str.encode):
        opening, ending = (turn.raw, []) if turn.raw else (opening, ending)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        try:
            await response.prepare(request)
            await response.write(b"".join(map(frame, opening)))
            turn.reached.set()
            if turn.fault == "stall":
                await turn.release.wait()
            if turn.fault in (None, "stall"):
                await response.write(b"".join(map(frame, ending)))
            elif turn.fault == "drop":
                request.transport.close()
            elif turn.fault != "end":
                await response.write(frame(sse_event("error", error={"type": turn.fault, "message": "injected fault"})))
        except ConnectionError:
            pass  # the client was stopped or killed
        return response


def _stop(turn):
    return turn.stop or ("tool_use" if turn.calls else "end_turn")


def sse_event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _chunk(**fields):
    return f"data: {json.dumps({'object': 'chat.completion.chunk', **fields})}\n\n"


def _raw(payload):
    if isinstance(payload, str):
        return payload
    return sse_event(payload["type"], **payload) if "type" in payload else _chunk(**payload)
