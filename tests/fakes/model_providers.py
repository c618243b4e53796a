"""The fake model server, also as OpenAI's Responses API, Bedrock, Vertex and Foundry, with their token services."""

import base64
import hashlib
import json
import re
import struct
import time
import zlib
from uuid import uuid4

from aiohttp import web

from tests.fakes import model_rules as rules
from tests.fakes.model import FakeModel, Seen, sse_event

AWS_KEY = ("AKIAFAKEFAKEFAKEFAKE", "fake-aws-secret")
PROJECT = "acme-shop"
_PATHS = {"vertex": "/v1", "foundry": "/anthropic"}
_INCOMPLETE = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}


class FakeProviders(FakeModel):
    def __init__(self, **options):
        super().__init__(**options)
        self.tokens = []
        self.token_seconds = 3600
        self._followers = {}
        vertex = f"/v1/projects/{PROJECT}/locations/{{region}}/publishers/anthropic/models/{{model}}:streamRawPredict"
        self.app.router.add_post("/v1/responses", self._responses)
        self.app.router.add_post("/model/{model}/invoke-with-response-stream", self._bedrock)
        self.app.router.add_post(vertex, self._vertex)
        self.app.router.add_post("/anthropic/v1/messages", self._messages)
        self.app.router.add_route("*", "/token", self._token)

    def settings(self, **others):
        if others.get("provider") == "bedrock":
            others = {"region": "eu-west-1", **others}
        return super().settings(**{"base_url": self.url + _PATHS.get(others.get("provider"), ""), **others})

    async def _token(self, request):
        form = await request.post()
        if not (form.get("assertion") or request.query.get("resource") == "https://ai.azure.com"):
            raise web.HTTPBadRequest
        self.tokens.append(uuid4().hex)
        expiry = {"expires_in": self.token_seconds, "expires_on": int(time.time()) + self.token_seconds}
        return web.json_response({"access_token": self.tokens[-1], "token_type": "Bearer", **expiry})

    async def _is_signed_in(self, request):
        given = request.headers.get("Authorization", "")
        if given.startswith("AWS4-HMAC-SHA256 "):
            return given.endswith(f"Signature={await _aws_signature(request, given)}")
        if request.path.startswith("/anthropic/") and request.headers.get("x-api-key") == self.key:
            return True
        return given.removeprefix("Bearer ") in self.tokens or await super()._is_signed_in(request)

    async def _bedrock(self, request):
        def read(body):
            model = request.match_info["model"]
            rules.require(not body.keys() & {"model", "stream"}, "Extra inputs are not permitted")
            rules.require(body.get("anthropic_version"), "anthropic_version: Field required")
            rules.require(not model.startswith("anthropic."), "on-demand throughput isn’t supported")
            rules.require(
                re.match(r"arn:|[a-z]+\.anthropic\.claude-", model), "The provided model identifier is invalid."
            )
            return Seen(body, model=model, stream=True)

        return await self._messages(request, read, _aws_frame)

    async def _vertex(self, request):
        def read(body):
            rules.require("model" not in body, "model: Extra inputs are not permitted")
            rules.require(body.get("anthropic_version"), "anthropic_version: Field required")
            return Seen(body, model=request.match_info["model"])

        return await self._messages(request, read)

    async def _responses(self, request):
        seen = await self._admit(request, self._check_responses, _as_messages)
        turn = await self._next_turn(seen)
        usage = turn.usage or {"input": len(seen.text) // 4, "read": 0, "write": 0, "output": self._output(turn)}
        items = []
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            phase = "commentary" if turn.calls else "final_answer"
            items.append({"type": "message", "id": _id("msg"), "role": "assistant", "content": content, "phase": phase})
        for name, written in turn.calls:
            items.append(
                {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "name": name, "arguments": written}
            )
        thought = {"type": "reasoning", "id": _id("rs"), "summary": []}
        self._followers[thought["id"]] = items[0]["id"] if items else None
        events = [
            sse_event("response.created", response={"status": "in_progress"}),
            sse_event("response.output_item.added", item=thought | {"encrypted_content": "not whole yet"}),
            sse_event("response.output_item.done", item=thought | {"encrypted_content": _sealed(thought["id"])}),
        ]
        for item in items:
            kind = "output_text" if item["type"] == "message" else "function_call_arguments"
            events += [
                sse_event(f"response.{kind}.delta", delta=each)
                for each in self._pieces(item.get("arguments", turn.text))
            ]
            events.append(sse_event("response.output_item.done", item=item | {"status": "completed"}))
        counts = {
            "input_tokens": usage["input"] + usage["read"] + usage["write"],
            "input_tokens_details": {"cached_tokens": usage["read"], "cache_write_tokens": usage["write"]},
            "output_tokens": usage["output"],
        }
        response = {"status": "completed", "usage": counts, "error": None, "incomplete_details": None}
        if turn.stop in _INCOMPLETE:
            response |= {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE[turn.stop]}}
        return await self._stream(
            request, turn, events, [sse_event(f"response.{response['status']}", response=response)]
        )

    def _check_responses(self, body):
        require = rules.require
        require(body.get("model") and body["input"], "model and input are required")
        require(not body.keys() & {"max_tokens", "reasoning_effort", "temperature"}, "Unsupported parameter")
        require(body["max_output_tokens"] >= 16, "max_output_tokens: integer below minimum value")
        if body["model"].startswith("gpt-4"):
            require(not body.keys() & {"reasoning", "include"}, "reasoning is not supported with this model")
        rules.check_tools([(tool["name"], tool["parameters"]) for tool in body.get("tools", [])])
        waiting = set()
        ids = [item.get("id") for item in body["input"]]
        for item, next_id in zip(body["input"], [*ids[1:], None], strict=True):
            kind = item["type"]
            if kind == "reasoning":
                require(item.get("encrypted_content") == _sealed(item["id"]), "encrypted content could not be verified")
                is_followed = next_id and next_id == self._followers[item["id"]]
                require(is_followed, "reasoning was provided without its required following item")
            elif kind == "function_call":
                require(isinstance(item["arguments"], str), "arguments must be a string")
                waiting.add(item["call_id"])
            elif kind == "function_call_output":
                require(item["call_id"] in waiting, "No tool call found for function call output")
                waiting.remove(item["call_id"])
            else:
                require(kind == "message", f"Invalid value: {kind}")
                allowed = ("output_text",) if item["role"] == "assistant" else ("input_text", "input_image")
                for piece in item["content"]:
                    require(piece["type"] in allowed, f"Invalid value: {piece['type']}")
                    if piece["type"] == "input_image":
                        rules.check_image(*piece["image_url"].removeprefix("data:").split(";base64,"))
        for thought, follower in self._followers.items():
            require(not follower or follower not in ids or thought in ids, "provided without its required reasoning")
        require(not waiting, "No tool output found for function call")


def _as_messages(body):
    """The request, with its input also under `messages`, where `Seen` looks."""
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in body["input"]:
        if item["type"] == "function_call_output":
            messages.append({"role": "tool", "content": item["output"]})
        elif item["type"] == "function_call":
            messages.append({"role": "assistant", "content": item["arguments"]})
        elif item["type"] == "message":
            messages.append(item)
    return Seen(body, messages=messages)


def _id(prefix):
    return f"{prefix}_{uuid4().hex}"


def _sealed(id):
    return hashlib.sha256(id.encode()).hexdigest()


def _aws_frame(event):
    """A server-sent event as a message of AWS's binary event stream."""
    data = event.partition("data: ")[2].strip()
    if event.startswith("event: error"):
        headers = {":message-type": "exception", ":exception-type": "modelStreamErrorException"}
        payload = {"message": "injected fault"}
    else:
        headers = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(data.encode()).decode()}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


async def _aws_signature(request, authorization):
    """The signature that the request should have, as it arrived."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    signed = re.search(r"SignedHeaders=([^,]+)", authorization)[1].split(";")
    headers = {name: request.headers[name] for name in signed}
    arrived = AWSRequest("POST", f"http://{request.host}{request.raw_path}", headers, await request.read())
    arrived.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(*AWS_KEY), "bedrock", "eu-west-1")
    return signer.signature(signer.string_to_sign(arrived, signer.canonical_request(arrived)), arrived)
