"""What the model APIs refuse, and how the Messages API binds thinking and caches prompts."""

import base64
import hashlib
import io
import json
import re

LOOK_BACK = 20
LEAST_CACHED_TOKENS = 512
IMAGE_TOKENS = 1600


class Invalid(Exception):
    pass


def require(holds, message):
    if not holds:
        raise Invalid(message)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class Prefix:
    """A running hash and token count after each block, in the order tools, system, messages."""

    def __init__(self, body):
        places = [("tools", body.get("tools", [])), ("system", body.get("system", []))]
        places += [(message["role"], message["content"]) for message in body["messages"]]
        self.model, self.signature, self.steps, self.marks = body["model"], "start", [], []
        total = 0
        for place, content in places:
            for block in _blocks(content):
                if block.get("type") == "thinking":
                    require(block.get("signature") == self.signature, "a thinking block's prefix has changed")
                    require("cache_control" not in block, "thinking blocks cannot be cached")
                if "cache_control" in block:
                    self.marks.append(len(self.steps))
                written = json.dumps([place, {key: block[key] for key in block if key != "cache_control"}])
                self.signature = hashlib.sha256(f"{self.signature}{written}".encode()).hexdigest()[:32]
                total += IMAGE_TOKENS if block.get("type") == "image" else len(written) // 4
                self.steps.append(((self.model, self.signature), total))

    def tokens(self, cache):
        """Split the prompt as the cache would, and store the marked prefixes."""
        near = [step for mark in self.marks for step in self.steps[max(mark - LOOK_BACK + 1, 0) : mark + 1]]
        read = max((tokens for key, tokens in near if key in cache), default=0)
        stored = dict(self.steps[mark] for mark in self.marks if self.steps[mark][1] >= LEAST_CACHED_TOKENS)
        cache.update(stored)
        cached = max([read, *stored.values()])
        return {"input": self.steps[-1][1] - cached + 3, "read": read, "write": cached - read}


def check_messages(body):
    require(body.get("model") and body.get("max_tokens", 0) > 0, "model and max_tokens are required")
    require(not body.keys() & {"temperature", "top_p", "top_k"}, "sampling parameters are not permitted")
    require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "tool_choice cannot be forced")
    require(body.get("thinking", {}).get("type") not in ("enabled", "disabled"), "thinking is always adaptive")
    effort = body.get("output_config", {}).get("effort")
    require(effort in (None, "low", "medium", "high", "xhigh", "max"), "output_config.effort is not valid")
    require(not (effort and "haiku-4-5" in body["model"]), "This model does not support the effort parameter")
    check_tools([(tool["name"], tool["input_schema"]) for tool in body.get("tools", [])])
    messages = body["messages"]
    require(messages and messages[0]["role"] == "user", "the first message must be the user's")
    require(messages[-1]["role"] == "user", "assistant prefill is not supported")
    for block in _blocks(body.get("system", [])):
        _check_block(block, "user")
    waiting, used = [], []
    for message in messages:
        blocks = _blocks(message["content"])
        require(blocks, "messages must have non-empty content")
        require(blocks[-1]["type"] != "thinking", "the final block in an assistant message cannot be thinking")
        for block in blocks:
            _check_block(block, message["role"])
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(results) == sorted(waiting), "each tool_use needs one tool_result in the next message")
        require(all(block["type"] == "tool_result" for block in blocks[: len(results)]), "results must come first")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += waiting
    require(len(used) == len(set(used)), "tool_use ids must be unique")
    require(len(Prefix(body).marks) <= 4, "at most 4 blocks may have cache_control")


def check_tools(tools):
    require(len(dict(tools)) == len(tools), "tool names must be unique")
    for name, schema in tools:
        require(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), f"{name} is no valid tool name")
        require(schema.get("type") == "object", f"{name}: the schema's type must be object")
        require(not schema.keys() & {"oneOf", "anyOf", "allOf"}, f"{name}: no oneOf, anyOf or allOf at the top level")


def _check_block(block, role):
    kind = block["type"]
    allowed = ("image", "tool_result") if role == "user" else ("tool_use", "thinking", "redacted_thinking")
    require(kind in ("text", *allowed), f"{kind} blocks are not permitted in {role} messages")
    if kind == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        require(not re.search("[\ud800-\udfff]", block["text"]), "the request body is not valid JSON: lone surrogate")
    elif kind == "tool_use":
        require(isinstance(block["input"], dict), "tool_use.input must be an object")
        require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), "tool_use.id is not valid")
    elif kind == "tool_result":
        require(block.get("content") or not block.get("is_error"), "content cannot be empty if is_error is true")
    elif kind == "image":
        check_image(block["source"]["media_type"], block["source"]["data"])


def check_image(media_type, data):
    from PIL import Image

    require(len(data) <= 5 * 2**20, "image exceeds 5 MB")
    try:
        image = Image.open(io.BytesIO(base64.b64decode(data)), formats=("JPEG", "PNG", "GIF", "WEBP"))
    except (OSError, ValueError):
        raise Invalid("could not process image") from None
    require(Image.MIME[image.format] == media_type, "image does not match the provided media type")
    require(max(image.size) <= 8000, "image dimensions exceed 8000 pixels")


def check_completions(body):
    require(body.get("model") and body["messages"], "model and messages are required")
    if body["model"].startswith("gpt-6") and body.get("tools"):
        require(body.get("reasoning_effort") == "none", "To use function tools, use /v1/responses")
    require(body.get("tools") != [], "tools must not be empty")
    check_tools([(tool["function"]["name"], tool["function"]["parameters"]) for tool in body.get("tools", [])])
    waiting, previous = set(), None
    for message in body["messages"]:
        role = message["role"]
        require(message["content"] or message.get("tool_calls"), "a message needs content or tool_calls")
        if role == "tool":
            require(message["tool_call_id"] in waiting, "a tool message must answer a preceding tool call")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, "each tool call must be followed by its tool message")
            require(role != previous, "conversation roles must alternate")
            waiting = {one["id"] for one in message.get("tool_calls", [])}
        for one in message.get("tool_calls", []):
            require(one["function"]["arguments"].startswith("{"), "tool call arguments must be a JSON object")
        for block in _blocks(message["content"]):
            if block["type"] == "image_url":
                check_image(*block["image_url"]["url"].removeprefix("data:").split(";base64,"))
        previous = role
    require(not waiting, "each tool call must be followed by its tool message")
