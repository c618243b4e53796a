"""What every Model does, whichever protocol it speaks."""

import asyncio
import base64
import io
import subprocess
import sys

import PIL.Image
import pytest

from agent.messages import Entry, Image, Text, Thinking, ToolResult
from agent.models.model import ContextTooLong, Usage
from agent.models.providers import model_for
from agent.settings import AgentSettings
from core.errors import ConfigError, Refused, Unavailable
from tests.agent.asking import Named, ask, ask_once, user
from tests.fakes.model import FakeModel, call, calls, raw_call, say, written_call
from tests.fakes.model_providers import PROJECT, FakeProviders
from tests.support import ROOT, eventually

KINDS = {
    "anthropic": {"provider": "anthropic"},
    "bedrock": {"provider": "bedrock"},
    "vertex": {"provider": "vertex"},
    "foundry": {"provider": "foundry"},
    "responses": {"provider": "openai", "openai_api": "responses"},
    "chat completions": {"provider": "openai", "model": "mine"},
    "json tools on anthropic": {"provider": "anthropic", "native_tool_calling": False},
    "json tools on openai": {"provider": "openai", "native_tool_calling": False},
}
both_providers = pytest.mark.parametrize("provider", ["anthropic", "openai"])


@pytest.fixture
async def fake(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", PROJECT)
    async with FakeProviders() as fake:
        yield fake


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture
async def model(fake, kind):
    model = Named(fake.settings(**kind))
    yield model
    await model.close()


@pytest.fixture
def use(kind):
    """A scripted call, as this kind of model writes it."""
    return call if kind.get("native_tool_calling", True) else written_call


async def test_text_streams_in_pieces_and_is_counted(fake, model):
    text, pieces, usage = "Tokens expire after an hour, où que vous soyez 🙂. " * 3 + "Done.", [], Usage()
    fake.script(say(text).using(input=100, cache_read=900, cache_write=50, output=30))
    reply = await ask(model, usage=usage, on_text=pieces.append)
    assert (reply.entry.text, reply.entry.calls, reply.is_cut_off) == (text, [], False)
    assert len(pieces) > 1
    assert "".join(pieces) == text
    assert usage == Usage(input=100, cache_read=900, cache_write=50, output=30)
    assert fake.seen[0].system.startswith("Be brief.")


async def test_parallel_calls_get_their_results_back(fake, model, use):
    fake.script(calls(say("Looking."), use("read_file", path="a.py"), use("read_file", path="é.py")), say("Seen."))
    first = (await ask(model)).entry
    assert first.text == "Looking."
    assert [(c.name, c.arguments) for c in first.calls] == [("read_file", {"path": p}) for p in ("a.py", "é.py")]
    assert len({c.id for c in first.calls}) == 2
    results = user(ToolResult(first.calls[0].id, "x = 1"), ToolResult(first.calls[1].id, "", is_error=True))
    assert (await ask(model, user("Hello"), first, user("Hurry up"), results)).entry.text == "Seen."
    assert "x = 1" in fake.seen[1].last
    assert "Hurry up" in fake.seen[1].last


async def test_empty_replies_blank_text_and_cut_emoji_do_not_break_a_conversation(fake, model):
    fake.script(say(""), say("Yes."))
    silence = (await ask(model)).entry
    entries = [user("Hello"), silence, user(" \n"), Entry("assistant", ()), user("", "Still there? \ud83d")]
    assert (await ask(model, *entries, system="", tools=())).entry.text == "Yes."
    assert {message["role"] for message in fake.seen[1]["messages"]} == {"user"}
    assert "Still there?" in fake.seen[1].text


async def test_thinking_of_an_unknown_provider_is_left_out(fake, model):
    fake.script(say("Yes."))
    await ask(model, user("Hi"), Entry("assistant", (Thinking({"type": "musing"}), Text("Hello"))), user("Well?"))
    assert "musing" not in str(fake.seen[0])


async def test_an_effort_reaches_the_model(fake, model):
    fake.script(say("Hi"))
    await ask(model, effort="high")
    (seen,) = fake.seen
    assert seen.get("reasoning_effort") == "high" or seen.get("reasoning", seen.get("output_config")) == {
        "effort": "high"
    }


async def test_images_reach_the_model(fake, model):
    png = io.BytesIO()
    PIL.Image.new("RGB", (4, 4)).save(png, "PNG")
    fake.script(say("Black."))
    await ask(model, user("Which colour?", Image("image/png", base64.b64encode(png.getvalue()).decode())))
    assert len(fake.seen[0].images) == 1


async def test_a_reply_that_is_cut_off_keeps_its_text_and_loses_its_calls(fake, model, use):
    fake.script(calls(say("First this."), use("read_file", path="a.py")).stopping("max_tokens"))
    reply = await ask(model)
    assert (reply.is_cut_off, reply.entry.parts) == (True, (Text("First this."),))


@pytest.mark.parametrize("fault", ["broken", "ended_early", "dropped"])
async def test_half_a_reply_is_never_returned_but_is_paid_for(fake, model, use, fault):
    usage = Usage()
    fake.script(getattr(calls(say("word " * 80), use("read_file", path="a.py")), fault)())
    with pytest.raises(Unavailable):
        await ask(model, usage=usage)
    assert usage.input > 0
    assert usage.output >= 100
    assert len(fake.requests) == 1


async def test_a_cancelled_call_is_paid_for_and_the_model_goes_on_working(fake, model):
    usage = Usage()
    fake.script(say("word " * 80).stalled(), say("Again."))
    asking = asyncio.create_task(ask(model, usage=usage))
    await eventually(lambda: usage.output >= 100)
    asking.cancel()
    await asyncio.wait([asking])
    assert asking.cancelled()
    assert (await ask(model)).entry.text == "Again."


async def test_each_status_has_its_meaning_and_is_tried_once(fake, model):
    meanings = {429: Unavailable, 500: Unavailable, 529: Unavailable, 409: Unavailable, 413: ContextTooLong}
    for status, error in (meanings | {400: Refused, 402: Refused, 403: Refused}).items():
        fake.fail("POST", "/", status)
        with pytest.raises(error):
            await ask(model)
    assert len(fake.requests) == 8


async def test_a_rate_limit_says_how_long_to_wait(fake, model):
    fake.fail("POST", "/", 429, headers={"retry-after": "7"})
    with pytest.raises(Unavailable) as raised:
        await ask(model)
    assert raised.value.retry_after == 7


async def test_refusals_name_their_fix(fake, model):
    fake.fail("POST", "/", 404)
    with pytest.raises(Refused, match=r"404: injected fault\. Check agent\.model"):
        await ask(model)
    fake.script(say("No").stopping("refusal"))
    with pytest.raises(Refused, match="Reword"):
        await ask(model)
    fake.context_window = 1000
    with pytest.raises(ContextTooLong, match="context_window"):
        await ask(model, user("word " * 1000))
    fake.key = "another-key"
    with pytest.raises(Refused, match=r"401: invalid API key\. Check agent\.api_key"):
        await ask(model)


async def test_a_server_that_is_down_is_named(fake, kind):
    async with FakeProviders() as gone:
        settings = gone.settings(**kind)
    with pytest.raises(Unavailable, match=f"{gone.url.removeprefix('http://')} could not be reached"):
        await ask_once(settings)


async def test_extra_fields_are_added_and_null_removes_one(fake, kind):
    fake.script(say("Hi"))
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "stream_options": None}
    usage = Usage()
    await ask_once(fake.settings(**kind, extra_request_fields=extra), usage=usage)
    assert fake.seen[0]["chat_template_kwargs"] == {"enable_thinking": False}
    assert "stream_options" not in fake.seen[0]
    assert usage.input > 0


@both_providers
@pytest.mark.parametrize("written", ['{"path": "a.py', "[1]", '{"n": NaN}'])
async def test_arguments_that_are_no_object_come_as_text_and_can_be_sent_back(fake, provider, written):
    fake.script(raw_call("read_file", written), say("Sorry."))
    first = (await ask_once(fake.settings(provider=provider, model="mine"))).entry
    assert first.calls[0].arguments == written
    result = user(ToolResult(first.calls[0].id, "Not JSON.", is_error=True))
    assert (
        await ask_once(fake.settings(provider=provider, model="mine"), user("Hello"), first, result)
    ).entry.text == "Sorry."


@both_providers
def test_no_key_and_no_address_is_one_line_with_the_fix(provider):
    with pytest.raises(ConfigError, match=rf"\ANo model is configured\. Set {provider.upper()}_API_KEY, or .*\Z"):
        model_for(AgentSettings(provider=provider))


@pytest.mark.parametrize("wrong", [{"base_url": "localhost:8080"}, {"api_key": "sk-…abc"}])
def test_a_mistyped_address_or_key_is_named(wrong):
    with pytest.raises(ConfigError, match=f"agent.{next(iter(wrong))}"):
        model_for(AgentSettings(**wrong))


@both_providers
async def test_the_environment_is_enough(fake, provider, monkeypatch):
    for name, value in fake.env.items():
        monkeypatch.setenv(name, value)
    fake.script(say("Hi"))
    assert (await ask_once(AgentSettings(provider=provider, model="mine"))).entry.text == "Hi"


@both_providers
@pytest.mark.parametrize("path", ["", "/v1/"])
async def test_another_address_needs_no_key_and_gets_none_from_the_environment(provider, path, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY"):
        monkeypatch.setenv(f"{provider.upper()}_{name}", "meant-for-the-provider")
    headers = "X-Gateway: meant-for-the-provider\nauthorization: Bearer meant-for-the-provider"
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", headers)
    async with FakeModel(key=None) as local:
        local.script(say("Hi"))
        settings = AgentSettings(provider=provider, model="mine", base_url=local.url + path)
        assert (await ask_once(settings)).entry.text == "Hi"
        assert "meant-for-the-provider" not in str(local.headers)
        local.key = "its-own-key"
        with pytest.raises(Refused, match=r"sent no key: set agent\.api_key"):
            await ask_once(settings)
        local.script(say("Hi"))
        assert (await ask_once(local.settings(provider=provider, model="mine"))).entry.text == "Hi"


def test_no_sdk_is_imported_before_the_first_call():
    program = (
        "import sys, agent.prices, agent.models.providers as p; p.model_for(p.AgentSettings(api_key='k'));"
        "print(sys.modules.keys() & {'anthropic', 'openai', 'genai_prices'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "set()\n"


async def test_the_fake_fails_the_test_when_its_script_runs_out():
    with pytest.raises(AssertionError, match="no reply is left for request 1, which ends: Hello"):
        async with FakeModel() as fake:
            with pytest.raises(Refused):
                await ask_once(fake.settings())
