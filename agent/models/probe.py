"""A real tool round trip with each configured model, for `doctor`."""

import asyncio
import secrets
from dataclasses import replace

from agent.messages import Entry, Text, ToolResult
from agent.models.effort import effort_for
from agent.models.endpoint import address
from agent.models.model import Model, Request, ToolSpec, Usage
from agent.models.providers import model_for
from agent.prices import price
from agent.settings import AgentSettings, RoleName
from core.errors import Refused, ThreadsmithError, Unavailable

MODEL_SECONDS = 120  # a local server may have to load the model first
_MAX_TOKENS = 2000
_TOOL = ToolSpec(
    "read_code",
    "Return the code number of a door.",
    {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]},
)
_QUESTION = Entry("user", (Text("Call read_code for the front door. Then tell me the code number that it returned."),))


async def probe_models(settings: AgentSettings) -> str:
    """Say what was seen, or raise an error that names the model and the fix."""
    roles: dict[str, RoleName | None] = {settings.model: "coder"}
    roles.setdefault(settings.cheap_model, "scout")
    roles.setdefault(settings.compaction.summary_model or settings.cheap_model, None)
    model = model_for(settings)
    try:
        for name, role in roles.items():
            await _probe(model, settings, name, role)
    finally:
        await model.close()
    said = f"{' and '.join(roles)} called a tool and read its result."
    unpriced = [name for name in roles if price(settings, name, Usage()) is None]
    if unpriced:
        said += f" No price is known for {' and '.join(unpriced)}, so caps count tokens until agent.prices has one."
    return said


async def _probe(model: Model, settings: AgentSettings, name: str, role: RoleName | None) -> None:
    max_tokens = settings.share_of_window(0.25, min(settings.max_output_tokens, _MAX_TOKENS))
    request = Request(name, "Be brief.", [_TOOL], [_QUESTION], max_tokens, effort_for(settings, name, role))
    try:
        await asyncio.wait_for(_round_trip(model, request), MODEL_SECONDS)
    except TimeoutError:
        silence = f"{name} gave no reply in {MODEL_SECONDS} s from {address(settings)}."
        raise Unavailable(f"{silence} Check that address, and its server.") from None
    except ThreadsmithError as error:
        raise Refused(f"{name}: {error}") from error


async def _round_trip(model: Model, request: Request) -> None:
    """Have the model fetch a number that it cannot guess. Only the second request sends its reasoning back."""
    asked = await _ask(model, request)
    if not any(call.name == _TOOL.name and isinstance(call.arguments, dict) for call in asked.calls):
        raise Refused(
            "It answered, but did not call the tool that it was asked to. Turn tools on in its server, "
            "set agent.native_tool_calling: false, or choose a stronger model."
        )
    code = str(100 + secrets.randbelow(900))
    results = Entry("user", tuple(ToolResult(call.id, f"The code number is {code}.") for call in asked.calls))
    answer = await _ask(model, replace(request, entries=[*request.entries, asked, results]))
    if code not in answer.text:
        raise Refused(
            "It called a tool, but did not repeat the result. Check that its server's chat template shows tool "
            "results, or choose a stronger model."
        )


async def _ask(model: Model, request: Request) -> Entry:
    reply = await model.reply(request, Usage(), lambda _: None)
    if reply.is_cut_off:
        raise Refused(f"It spent {request.max_tokens} tokens on a simple question. Lower its thinking or agent.effort.")
    return reply.entry
