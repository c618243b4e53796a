"""What a model's name tells us: each provider's default, the cheap model beside it, and whether it takes an effort."""

import re

DEFAULT_MODELS = {
    "anthropic": "claude-sonnet-5-6",
    "openai": "gpt-6.2-sol",
    "bedrock": "global.anthropic.claude-sonnet-5-6",
    "vertex": "claude-sonnet-5-6",
    "foundry": "claude-sonnet-5-6",
}
BEDROCK_ID = re.compile(r"(arn:\S+/)?([a-z-]+\.)?anthropic\.(?=claude-)")
"""What precedes Claude's name on Bedrock. It says where requests may be routed, so the cheap model keeps it."""
_TAKES_EFFORT = re.compile(r"claude-([a-z]+-[5-9]|opus-4-[5-9]|sonnet-4-6)(?!\d)")
_REASONS = re.compile(r"(gpt-[5-9]|o[3-9])(?!.*-(chat|pro))")


def cheap_beside(model: str, *, is_at_openai: bool) -> str:
    """Return the cheap model that is served wherever this one is, or else the model itself."""
    on_bedrock = BEDROCK_ID.match(model)
    if on_bedrock:
        return f"{on_bedrock[0]}claude-haiku-5-5"
    if model.startswith("claude-"):
        return "claude-haiku-5-5"
    if is_at_openai and model.startswith("gpt-6"):
        return "gpt-6-luna"
    return model


def claude_takes_effort(model: str) -> bool:
    return bool(_TAKES_EFFORT.search(model))


def gpt_takes_effort(model: str) -> bool:
    return bool(_REASONS.match(model))
