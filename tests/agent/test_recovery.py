"""No one round, refusal or thinking block ends a conversation for good."""

import asyncio
from dataclasses import replace

import pytest

from agent.loop import MAX_ROUND_CHARACTERS, READS_AT_ONCE
from agent.messages import Thinking
from agent.models.endpoint import Endpoint
from agent.models.model import Declined, Rejected
from agent.tools import MethodToolset, tool
from core.errors import Refused
from tests.agent.test_loop import SUBMITTER, bench  # noqa: F401
from tests.fakes.model import call, calls, raw_call, say

# ruff: noqa: F811


class Counter(MethodToolset):
    running = most = ran = 0

    @tool()
    async def count(self) -> str:
        """Count."""
        self.running += 1
        self.ran += 1
        self.most = max(self.most, self.running)
        await asyncio.sleep(0)
        self.running -= 1
        return "counted"


def declining(word):
    return lambda seen: say("No").stopping("refusal") if word in seen.text else say("Answered.")


async def told(bench, text):
    bench.conversation.add_user_message(text)
    return await bench.finish()


async def test_the_calls_of_one_reply_are_bounded_in_number_and_at_a_time(bench):
    bench.boxes = [counter := Counter()]
    bench.fake.script(calls(*[call("count")] * 600), say("Done."))
    await bench.finish()

    assert (counter.most, counter.ran) == (READS_AT_ONCE, 300)
    assert bench.fake.seen[1].results[-1] == "Not run: a reply may hold 300 calls."


async def test_the_results_of_one_reply_share_a_limit_and_short_ones_stay_whole(bench):
    reads = [call("read", name=str(n), size=9000) for n in range(90)]
    bench.fake.script(calls(call("read", name="short", size=1000), *reads), say("Done."))
    await bench.finish()

    short, *long = bench.fake.seen[1].results
    assert len(short) == 1000
    assert all("more_output" in result for result in long)
    assert sum(map(len, long)) <= MAX_ROUND_CHARACTERS


async def test_a_single_round_that_overflows_the_window_is_shortened(bench):
    bench.fake.context_window = 4000
    bench.fake.script(calls(*(call("read", name=str(n), size=9000) for n in range(7))), say("Done."))

    assert (await bench.finish()).text == "Done."
    assert (await told_again(bench)).text == "Again."


async def told_again(bench):
    bench.fake.script(say("Again."))
    return await told(bench, "And now?")


async def test_thinking_that_the_server_rejects_is_left_out(bench):
    bench.fake.script(call("read", name="a"), say("Done."))
    await bench.round()
    reply = bench.conversation.entries[1]
    stale = Thinking({"type": "thinking", "thinking": "", "signature": "stale"})
    bench.conversation.entries[1] = replace(reply, parts=(stale, *reply.calls))

    assert (await bench.finish()).text == "Done."
    assert (await told_again(bench)).text == "Again."
    assert "prefix has changed" in bench.fake.refused.pop()


async def test_declined_requests_are_left_out_of_the_next_and_the_earlier_talk_stays(bench):
    bench.fake.respond = declining("FORBIDDEN")
    await bench.finish()
    for _ in range(2):
        with pytest.raises(Declined):
            await told(bench, "FORBIDDEN")

    assert (await told(bench, "Something else.")).text == "Answered."
    assert "THE TICKET" in bench.fake.seen[-1].text


async def test_a_declined_result_costs_a_run_only_that_round(bench):
    bench.configure(SUBMITTER)
    bench.fake.script(call("read", name="harmless"), call("read", name="FORBIDDEN"))
    bench.fake.respond = declining("FORBIDDEN")
    with pytest.raises(Declined):
        await bench.finish()
    bench.conversation.add_user_message("Try again.")
    await bench.round()

    assert "FORBIDDEN" not in bench.fake.seen[-1].text
    assert "the text of harmless" in bench.fake.seen[-1].text


async def test_a_server_that_rejects_everything_makes_the_conversation_forget_nothing(bench):
    fault = bench.fake.fail("POST", "/v1/messages", 400, times=99)
    for text in ("First.", "Second."):
        with pytest.raises(Rejected):
            await told(bench, text)
    fault.times = 0
    await told_again(bench)

    assert "THE TICKET\nFirst.\nSecond." in bench.fake.seen[-1].text


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
async def test_half_a_surrogate_pair_from_the_model_is_only_text(bench, provider):
    bench.configure(provider=provider, model="claude-sonnet-5-6")
    bench.fake.script(raw_call("read", r'{"name": "a\ud83d"}'), say("Cut \ud83d here."))

    assert (await bench.finish()).text == "Cut \ufffd here."
    assert bench.library.log == ["read a\ufffd"]


def test_a_monthly_spend_limit_is_no_outage(bench):
    body = {"error": {"message": "Limit.", "details": {"error_code": "enforced_spend_limit_reached"}}}

    assert isinstance(Endpoint.of(bench.settings).failure(429, body), Refused)
