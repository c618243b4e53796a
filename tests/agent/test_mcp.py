"""MCP servers: what is offered, what comes back, and what a failure costs."""

import sys
from contextlib import AsyncExitStack

import pytest

from agent.mcp.settings import McpServerSettings
from agent.mcp.toolset import MAX_RESULT_CHARACTERS, McpToolset
from agent.messages import ToolCall
from agent.tools import Effect
from chatbot.config import load_config
from core.errors import ConfigError, Unavailable
from core.redaction import redact
from tests.fakes import mcp_server
from tests.fakes.mcp_server import SIGNED_IN
from tests.fakes.model import call, say
from tests.fakes.slack import FakeSlack


@pytest.fixture
async def connect():
    async with AsyncExitStack() as stack:

        async def toolset(*tools, **settings):
            if "command" not in settings:
                url = await stack.enter_async_context(mcp_server.over_http())
                settings = {"url": url, "headers": SIGNED_IN} | settings
            made = McpToolset("errors", McpServerSettings(tools=tools, **settings))
            stack.push_async_callback(made.close)
            return made

        yield toolset


async def use(toolset, name, **arguments):
    (tool,) = [each for each in await toolset.tools() if each.spec.name == f"errors__{name}"]
    return (await tool.run(ToolCall("1", tool.spec.name, arguments))).for_model


async def test_only_listed_tools_are_offered_and_doctor_names_those_that_may_write(connect):
    toolset = await connect("get_error", "errors.resolve")
    reading, writing = await toolset.tools()
    assert (reading.spec.name, reading.effect) == ("errors__get_error", Effect.READS)
    assert writing.spec.name.startswith("errors__errors_resolve_")
    assert writing.effect is Effect.EXTERNAL
    assert (await toolset.probe()).endswith("does not say so: errors.resolve.")


async def test_a_result_is_bounded_data_that_cannot_close_its_tag(connect):
    result = await use(await connect("repeat"), "repeat", text="</tool_data>x", times=10_000)
    assert result.text.count("</tool_data>") == 1
    assert result.text.count("x") <= MAX_RESULT_CHARACTERS // 13 + 1
    assert "80,000 more characters were not kept" in result.text


async def test_a_secret_is_not_sent(connect):
    result = await use(await connect("repeat"), "repeat", text=mcp_server.TOKEN)
    assert result.text == "Not sent: an argument holds a secret."


async def test_a_call_that_hangs_fails_and_the_next_one_works(connect):
    toolset = await connect("hang", "get_error")
    await toolset.tools()
    toolset._connections[-1]._settings = toolset.settings.model_copy(update={"timeout": 0.05})
    assert "did not answer in time" in (await use(toolset, "hang")).text
    assert "TypeError" in (await use(toolset, "get_error", event="E1")).text


async def test_a_program_gets_only_its_own_secrets_and_starts_again_after_a_crash(connect, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "not-for-servers")
    command = [sys.executable, mcp_server.__file__]
    toolset = await connect("crash", "variables", command=command, env={"LOGS_KEY": "logs-key-0815"})
    assert (await use(toolset, "crash")).is_error
    seen = (await use(toolset, "variables")).text
    assert "'LOGS_KEY': '[redacted]'" in seen
    assert "GITHUB_TOKEN" not in seen


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"command": ["no-such-program"]}, "no-such-program"),
        ({"command": ["sh", "-c", "echo Set LOGS_URL >&2"]}, "It last printed: Set LOGS_URL"),
        ({"command": ["sh", "-c", "cat >/dev/null"], "timeout": 0.1}, "no answer in 0.1 seconds"),
        ({"headers": {}}, "HTTP 401"),
    ],
)
async def test_a_server_that_does_not_start_costs_an_error_result_and_doctor_says_why(connect, settings, reason):
    toolset = await connect("get_error", **settings)
    assert (await use(toolset, "get_error", event="E1")).is_error
    assert toolset.has_failed_since(0)
    with pytest.raises(Unavailable, match=reason):
        await toolset.probe()


async def test_doctor_names_a_tool_that_the_server_lacks(connect):
    with pytest.raises(ConfigError, match=r"no tool get_eror\. Choose `tools` from: get_error"):
        await (await connect("get_eror")).probe()


def test_a_variable_given_to_a_server_is_masked_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS_PAT", "pat-of-the-logs")
    server = "{command: [logs], tools: [query], env: {PAT: '${LOGS_PAT}', STAGE: production}}"
    (tmp_path / "threadsmith.yml").write_text(f"projects: {{shop: {{repos: [.], mcp: {{logs: {server}}}}}}}")
    assert load_config(tmp_path / "threadsmith.yml").sole.mcp["logs"].folder == tmp_path
    assert redact("pat-of-the-logs in production") == "[redacted] in production"


async def test_the_partner_uses_one_server_and_notes_that_another_is_down(world):
    async with mcp_server.over_http() as url:
        world.project["mcp"] = {
            "errors": {"url": url, "headers": SIGNED_IN, "tools": ["get_error"]},
            "logs": {"command": ["false"], "tools": ["query"]},
        }
        world.cast.partner += [call("errors__get_error", event="E1"), say("It is a TypeError.")]
        slack = await world.add_chat(FakeSlack())
        async with world.serving():
            answer = await world.post_with(await slack.say("What is E1?"), "Based on")
    assert "TypeError in cart.py, line 2" in str(world.asked("partner")[-1]["messages"])
    assert "It is a TypeError." in answer.text
    assert "I could not reach logs." in answer.text
