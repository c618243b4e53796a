"""What the tool loop relies on in every toolset. A new kind of toolset joins with an entry in `RIGS`."""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

from agent.code_tools import CodeTools
from agent.conversation import Conversation
from agent.mcp.settings import McpServerSettings
from agent.mcp.toolset import McpToolset
from agent.messages import ToolCall, ToolResult
from agent.tools import Toolset
from sandbox.index.code_index import CodeIndex
from sandbox.source import Source
from tests.fakes import mcp_server
from tests.support import commit


@dataclass
class Rig:
    """A toolset, one of its tools, arguments that get an answer, and well-formed ones that it refuses."""

    toolset: Toolset
    name: str
    accepted: dict
    answer: str
    refused: dict

    async def call(self, arguments):
        tools = {tool.spec.name: tool for tool in await self.toolset.tools()}
        output = await tools[self.name].run(ToolCall("call-7", self.name, arguments))
        assert output.for_model.call_id == "call-7"
        return output.for_model


@asynccontextmanager
async def code_tools(folder):
    commit(folder / "shop", {"cart.py": "TOTAL = 3\n"})
    toolset = CodeTools({"shop": Source(folder / "shop")}, CodeIndex(folder / "index"))
    yield Rig(toolset, "read_file", {"path": "cart.py"}, "TOTAL = 3", {"path": "missing.py"})


@asynccontextmanager
async def paging(folder):
    conversation = Conversation("c", "")
    conversation.add_user_message(ToolResult("long", "x" * 20_000 + "the end"))
    yield Rig(conversation, "more_output", {"id": "long", "start": 20_000}, "the end", {"id": "other", "start": 0})


@asynccontextmanager
async def mcp(folder):
    async with mcp_server.over_http() as url:
        settings = McpServerSettings(url=url, headers=mcp_server.SIGNED_IN, tools=["get_error", "errors.resolve"])
        toolset = McpToolset("errors", settings)
        yield Rig(toolset, "errors__get_error", {"event": "E1"}, "TypeError", {"event": "E2"})
        await toolset.close()


RIGS = [code_tools, paging, mcp]


@pytest.fixture(params=RIGS)
async def rig(request, tmp_path):
    async with request.param(tmp_path) as made:
        yield made


async def test_names_are_distinct_and_fit_every_provider(rig):
    names = [tool.spec.name for tool in await rig.toolset.tools()]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)


async def test_each_tool_has_a_description_and_the_json_schema_of_an_object(rig):
    for tool in await rig.toolset.tools():
        assert tool.spec.description
        assert json.loads(json.dumps(tool.spec.schema))["type"] == "object"


async def test_the_list_is_the_same_after_a_call(rig):
    before = [(tool.spec, tool.effect) for tool in await rig.toolset.tools()]
    await rig.call(rig.accepted)
    assert [(tool.spec, tool.effect) for tool in await rig.toolset.tools()] == before


async def test_a_good_call_is_answered(rig):
    result = await rig.call(rig.accepted)
    assert not result.is_error
    assert rig.answer in result.text


async def test_a_refusal_is_an_error_result_with_a_reason(rig):
    result = await rig.call(rig.refused)
    assert result.is_error
    assert result.text


async def test_missing_arguments_are_named(rig):
    result = await rig.call({})
    assert result.is_error
    assert all(name in result.text for name in rig.accepted)


@pytest.mark.parametrize("arguments", ['{"broken', [], None])
async def test_arguments_that_are_no_object_are_an_error_result(rig, arguments):
    assert (await rig.call(arguments)).is_error


async def test_a_nul_character_is_an_error_result(rig):
    result = await rig.call(dict.fromkeys(rig.accepted, "a\0b"))
    assert result.is_error
    assert "NUL" in result.text
