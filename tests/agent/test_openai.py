import pytest

from agent.conversation import Conversation
from agent.messages import ToolResult
from agent.models.model import Usage
from agent.models.openai import limit_field
from agent.models.providers import model_for
from core.errors import Refused, Unavailable
from tests.agent.asking import ask, user
from tests.fakes.model import FakeModel, events, say

FINISHED = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


@pytest.fixture
async def fake():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
async def model(fake):
    model = model_for(fake.settings(provider="openai"))
    yield model
    await model.close()


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def whole_call(path, **fields):
    return delta(tool_calls=[{"function": {"name": "read_file", "arguments": f'{{"path": "{path}"}}'}, **fields}])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"index": 0, "id": "a"}, {"index": 0, "id": "b"}),
        ({"id": "a"}, {"id": "b"}),
        ({"index": 0}, {"index": 1}),
        ({"index": 0, "id": "a"}, {"index": 1, "id": "a"}),
        ({}, {}),
    ],
)
async def test_calls_stay_apart_however_a_server_numbers_them(fake, model, first, second):
    fake.script(events({"choices": []}, whole_call("a.py", **first), whole_call("b.py", **second), FINISHED))
    found = (await ask(model)).entry.calls
    assert [call.arguments for call in found] == [{"path": "a.py"}, {"path": "b.py"}]
    assert len({call.id for call in found if call.id}) == 2


async def test_reasoning_is_not_shown_and_goes_back_with_its_call(fake, model):
    fake.script(events(delta(reasoning_content="Let me see"), whole_call("a.py", id="a"), FINISHED), say("Done."))
    shown = []
    first = (await ask(model, on_text=shown.append)).entry
    assert (shown, first.text) == ([], "")
    await ask(model, user("Hello"), first, user("Hurry"), user(ToolResult("a", "No such file", is_error=True)))
    assert fake.seen[1]["messages"][2]["reasoning_content"] == "Let me see"
    assert fake.seen[1].results == ["Error: No such file"]
    assert fake.seen[1]["messages"][-1] == {"role": "user", "content": "Hurry"}


async def test_tokens_are_estimated_where_the_server_counts_none(fake, model):
    fake.script(events(delta(content="x" * 400), FINISHED))
    usage = Usage()
    await ask(model, user("y" * 4000), usage=usage)
    assert 1000 < usage.input < 1200
    assert usage.output == 100


async def test_no_credit_is_not_waited_out_but_a_failed_generation_is_retried(fake, model):
    fake.script(events({"error": {"code": "insufficient_quota", "message": "You exceeded your quota"}}))
    with pytest.raises(Refused, match="out of credit"):
        await ask(model)
    fake.script(events({"choices": [{"delta": {"content": "Half"}, "finish_reason": "error"}]}))
    with pytest.raises(Unavailable):
        await ask(model)


def test_the_output_limit_has_the_name_that_the_server_knows():
    assert limit_field("https://api.openai.com/v1") == "max_completion_tokens"
    assert limit_field("http://localhost:11434/v1") == "max_tokens"


async def test_opaque_fields_go_back_and_a_calls_signature_outlasts_a_summary(fake, model):
    signed = {"google": {"thought_signature": "c2ln"}}
    details = [delta(reasoning=word, reasoning_details=[{"text": word}]) for word in ("Let ", "me")]
    fake.script(events(*details, whole_call("a.py", id="a", extra_content=signed), FINISHED), *[say("Done.")] * 3)
    entries = [user("Hello"), (await ask(model)).entry, user(ToolResult("a", "x = 1"))]
    await ask(model, *entries)
    sent = fake.seen[1]["messages"][2]
    assert (sent["reasoning"], sent["reasoning_details"]) == ("Let me", [{"text": "Let "}, {"text": "me"}])
    conversation = Conversation("c", "")
    conversation.start_over(entries)
    await ask(model, *conversation.entries)
    assert fake.seen[2]["messages"][2]["tool_calls"][0]["extra_content"] == signed
    await ask(model, *conversation.entries, name="another-model")
    assert "extra_content" not in str(fake.seen[3])


async def test_thinking_that_shows_only_in_the_total_is_paid_for(fake, model):
    counted = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}}
    fake.script(events(delta(content="Hi"), FINISHED | counted))
    usage = Usage()
    await ask(model, usage=usage)
    assert usage == Usage(input=10, output=105)
