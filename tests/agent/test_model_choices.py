"""Which model and effort a role gets, and which failures are worth waiting for."""

import socket

import pytest

from agent.models.effort import effort_for
from agent.models.endpoint import Endpoint
from agent.models.model import Rejected, Usage
from agent.models.names import DEFAULT_MODELS
from agent.models.probe import probe_models
from agent.models.providers import model_for
from agent.prices import price
from agent.settings import AgentSettings
from core.errors import Refused, Unavailable
from tests.agent.asking import ask, ask_once
from tests.fakes.model import FakeModel, call, events, say


@pytest.mark.parametrize("provider", DEFAULT_MODELS)
def test_each_provider_has_a_priced_default_and_a_cheaper_one(provider):
    settings = AgentSettings(provider=provider)
    usage = Usage(input=1000, output=1000)
    assert price(settings, settings.model, usage) == pytest.approx(0.012)
    assert price(settings, settings.cheap_model, usage) == pytest.approx(0.0006)


@pytest.mark.parametrize(
    ("given", "cheap"),
    [
        ({"provider": "bedrock", "model": "eu.anthropic.claude-opus-5-6"}, "eu.anthropic.claude-haiku-5-5"),
        ({"provider": "vertex", "model": "claude-opus-4-5@20251101"}, "claude-haiku-5-5"),
        ({"provider": "openai", "base_url": "https://acme.openai.azure.com/openai/v1"}, "gpt-6.2-sol"),
    ],
)
def test_the_cheap_model_is_one_that_is_served_there(given, cheap):
    assert AgentSettings(**given).cheap_model == cheap


@pytest.mark.parametrize(
    ("given", "role", "effort"),
    [
        ({}, "planner", "high"),
        ({}, "coder", "medium"),
        ({"provider": "bedrock"}, "scout", "low"),
        ({"provider": "openai"}, None, "low"),
        ({"model": "claude-haiku-4-5"}, "coder", None),
        ({"model": "claude-3-5-sonnet-20241022"}, "coder", None),
        ({"provider": "openai", "model": "gpt-4.1"}, "coder", None),
        ({"provider": "openai", "openai_api": "chat_completions"}, "coder", None),
        ({"model": "mine", "effort": {"coder": "max"}}, "coder", "max"),
    ],
)
def test_a_default_effort_goes_only_to_a_model_that_takes_one(given, role, effort):
    settings = AgentSettings(**given)
    assert effort_for(settings, settings.model, role) == effort


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, {"message": "Limit", "details": {"error_code": "enforced_spend_limit_reached"}}),
        (400, {"message": "You have reached your specified workspace API usage limits."}),
        (429, {"type": "insufficient_quota", "code": "project_spend_limit_exceeded"}),
        (429, {"code": "organization_usage_limit_exceeded"}),
    ],
)
def test_a_monthly_cap_is_named_and_neither_waited_for_nor_blamed_on_the_conversation(status, error):
    failure = Endpoint.of(AgentSettings(api_key="a-key")).failure(status, {"error": error})
    assert "monthly spend limit" in str(failure)
    assert not isinstance(failure, Unavailable | Rejected)


async def is_waited_for(asking):
    with pytest.raises(Unavailable) as raised:
        await asking
    return raised.value.may_end_by_itself


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
async def test_a_new_address_is_waited_for_unless_the_failure_shows_a_wrong_setting(provider, monkeypatch):
    page = events("<html>Welcome</html>")
    async with FakeModel() as fake:
        settings = fake.settings(provider=provider)
        assert not await is_waited_for(
            ask_once(fake.settings(provider=provider, base_url=fake.url.replace("http", "https")))
        )
        model = model_for(settings)
        fake.script(page, say("Hi").dropped(), say("Hi"), page)
        assert not await is_waited_for(ask(model))
        assert await is_waited_for(ask(model))
        await ask(model)
        assert await is_waited_for(ask(model))
        await model.close()
    assert await is_waited_for(ask_once(settings))

    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert not await is_waited_for(ask_once(fake.settings(provider=provider, base_url="http://model.invalid")))


@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ([say("ok")], "native_tool_calling"),
        ([call("read_code", door="front"), say("I see no result.")], "chat template"),
        ([say("Hmm").stopping("max_tokens")], "agent.effort"),
    ],
)
async def test_the_probe_fails_a_model_that_answers_but_cannot_use_tools(script, fix):
    async with FakeModel() as fake:
        fake.script(*script)
        with pytest.raises(Refused, match=f"claude-sonnet-5-6: .*{fix}"):
            await probe_models(fake.settings())
