import pytest

from agent.conversation import Conversation
from agent.messages import ToolResult
from agent.models.endpoint import protocol
from agent.models.model import ContextTooLong, Declined, Rejected
from agent.settings import AgentSettings
from core.errors import Unavailable
from tests.agent.asking import ask_once, user
from tests.fakes.model import call, calls, events, say
from tests.fakes.model_providers import FakeProviders


@pytest.fixture
async def fake():
    async with FakeProviders() as fake:
        yield fake


@pytest.fixture
def settings(fake):
    return fake.settings(provider="openai", openai_api="responses")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (None, "responses"),
        ("https://acme.openai.azure.com/openai/v1", "responses"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "chat_completions"),
    ],
)
def test_the_address_chooses_the_api(url, expected):
    assert protocol(AgentSettings(provider="openai", base_url=url)) == expected


async def test_reasoning_goes_back_with_its_items_and_is_dropped_with_their_ids(fake, settings):
    fake.script(calls(say("Looking."), call("read_file", path="a.py")), say("Done."), say("Done."))
    first = (await ask_once(settings)).entry
    entries = [user("Hello"), first, user(ToolResult(first.calls[0].id, "x = 1"))]
    await ask_once(settings, *entries)
    sent = fake.seen[1]
    assert [item["type"] for item in sent["input"][1:]] == [
        "reasoning",
        "message",
        "function_call",
        "function_call_output",
    ]
    assert (sent["store"], sent["input"][2]["phase"], sent["tools"][0]["strict"]) == (False, "commentary", False)
    conversation = Conversation("c", "")
    conversation.start_over(entries)
    await ask_once(settings, *conversation.entries)
    assert not any("id" in item for item in fake.seen[2]["input"])


async def test_a_model_that_does_not_reason_is_asked_for_none(fake):
    fake.script(say("Hi"))
    assert (
        await ask_once(fake.settings(provider="openai", openai_api="responses", model="gpt-4.1"))
    ).entry.text == "Hi"


@pytest.mark.parametrize(
    ("code", "message", "error"),
    [
        ("server_error", "Sorry", Unavailable),
        ("invalid_prompt", "No", Rejected),
        ("context_length_exceeded", "Your input exceeds the context window of this model.", ContextTooLong),
    ],
)
async def test_a_failed_response_means_what_its_code_says(fake, settings, code, message, error):
    failed = {"status": "failed", "error": {"code": code, "message": message}}
    fake.script(events({"type": "response.failed", "response": failed}))
    with pytest.raises(error):
        await ask_once(settings)


async def test_a_refusal_is_no_answer(fake, settings):
    ending = {"type": "response.completed", "response": {"status": "completed"}}
    fake.script(events({"type": "response.refusal.delta", "delta": "No."}, ending))
    with pytest.raises(Declined):
        await ask_once(settings)


async def test_a_reply_that_fills_the_limit_is_cut_off_whatever_the_server_calls_it(fake, settings):
    fake.script(say("Once upon a").using(input=10, output=16))
    assert (await ask_once(settings, max_tokens=16)).is_cut_off
