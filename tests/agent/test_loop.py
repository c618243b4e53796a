import asyncio
import os
from contextlib import suppress

import pytest

from agent.budget import LimitReached, Meter, costs, extend
from agent.conversation import MAX_RESULT_CHARACTERS, Conversation
from agent.loop import Agent, Role
from agent.models.providers import model_for
from agent.tools import Effect, MethodToolset, Submission, tool
from core.errors import ConfigError, NotFound, Refused, Unavailable
from core.redaction import keep_secret
from core.store.database import Database
from tests.fakes.model import FakeModel, call, calls, raw_call, say

TALKER = Role("partner", "agent/prompts/summariser.md")
SUBMITTER = Role("planner", "agent/prompts/summariser.md", submits="submit")


class Library(MethodToolset):
    def __init__(self):
        self.log = []
        self.together = asyncio.Barrier(2)

    @tool()
    async def read(self, name: str, size: int = 0) -> str:
        """Read."""
        if name == "missing":
            raise NotFound("There is no such book.")
        self.log.append(f"read {name}")
        return "".join(f"{at:09} " for at in range(size // 10)) or f"the text of {name}"

    @tool()
    async def meet(self) -> str:
        """Ends only if two calls run at once."""
        await asyncio.wait_for(self.together.wait(), 10)
        return "met"

    @tool(Effect.ENDS)
    async def submit(self, number: int) -> Submission:
        """Submit."""
        self.log.append(f"submit {number}")
        return Submission(number, "taken")


class Desk(MethodToolset):
    def __init__(self, log):
        self.log = log

    @tool(Effect.WRITES)
    async def write(self, name: str) -> str:
        """Write."""
        await asyncio.sleep(0)
        self.log.append(f"write {name}")
        return "written"


class Mailbox(MethodToolset):
    def __init__(self, log):
        self.log = log

    @tool(Effect.EXTERNAL)
    async def send(self, name: str) -> str:
        """Send."""
        self.log.append(f"sending {name}")
        await asyncio.sleep(0)
        self.log.append(f"sent {name}")
        return "sent"


class Bench:
    def __init__(self, db, fake):
        self.db, self.fake, self.library = db, fake, Library()
        self.boxes = [self.library]
        self._models = []
        self.configure()
        self.conversation = TALKER.begin("c", self.settings, "")
        self.conversation.add_user_message("THE TICKET")

    def configure(self, role=TALKER, account="run:1", **settings):
        self.settings = self.fake.settings(**settings)
        self._models.append(model_for(self.settings))
        meter = Meter(self.db, self.settings, "shop", account, "usd_per_run", "slack:U1")
        self.agent = Agent(role, self._models[-1], meter, "Step")
        return self.agent

    async def round(self):
        """With the conversation stored and loaded again, as after a crash."""
        result = await self.agent.round(self.conversation, self.boxes)
        async with self.db.transaction() as tx:
            await self.conversation.save(tx)
        self.conversation = await Conversation.load(self.db, "c")
        return result

    async def finish(self):
        while not (result := await self.round()).is_last:
            pass
        return result

    async def cost(self, account="run:1"):
        async with self.db.reading() as reader:
            return (await costs(reader, account))[-1]


@pytest.fixture
async def bench():
    async with Database() as db, FakeModel() as fake:
        made = Bench(db, fake)
        yield made
        for model in made._models:
            await model.close()
        assert not [refusal for refusal in fake.refused if "too long" not in refusal]


def numbered_reads(size=0):
    return lambda seen: call("read", name=os.urandom(4).hex(), size=size) if seen.tool_names else say("THE NOTES")


async def test_the_round_returns_the_first_valid_submission(bench):
    bench.fake.script(calls(call("submit", number="many"), call("submit", number=0), call("submit", number=2)))
    ended = await bench.round()
    assert (ended.is_last, ended.result) == (True, 0)


async def test_a_refused_submission_gives_no_result(bench):
    bench.fake.script(call("submit", number="many"))
    refused = await bench.round()
    assert (refused.is_last, refused.result) == (False, None)


async def test_external_calls_run_one_at_a_time_and_not_after_the_end(bench):
    bench.boxes.append(Mailbox(bench.library.log))
    sends = [call("send", name=name) for name in "abc"]
    bench.fake.script(calls(*sends[:2], call("submit", number=1), sends[2]))
    await bench.round()
    assert bench.library.log == ["sending a", "sent a", "sending b", "sent b", "submit 1"]


async def test_two_tools_of_one_name_are_refused(bench):
    bench.boxes.append(Library())
    with pytest.raises(ConfigError, match="two tools named read"):
        await bench.round()


async def test_reads_run_at_once_and_writes_in_order(bench):
    bench.boxes.append(Desk(bench.library.log))
    asked = calls(call("meet"), call("meet"), call("write", name="a"), call("read", name="a"), call("write", name="b"))
    bench.fake.script(asked, say("done"))

    assert (await bench.finish()).text == "done"
    assert bench.fake.seen[1].results[:2] == ["met", "met"]
    assert bench.library.log == ["write a", "read a", "write b"]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (call("read", name="missing"), "no such book"),
        (call("read"), "name: Field required"),
        (call("read", name="a", colour="red"), "colour"),
        (raw_call("read", '{"name": '), "Invalid arguments"),
        (call("burn"), "You have: read, meet, submit"),
    ],
)
async def test_a_bad_call_goes_back_to_the_model(bench, bad, told):
    bench.fake.script(bad, say("done"))
    await bench.finish()
    assert told in bench.fake.seen[1].results[0]


async def test_a_structured_result_comes_only_from_a_valid_call_and_only_once(bench):
    bench.configure(SUBMITTER)
    bench.fake.script(
        say("number: 1"), call("submit", number="x"), calls(call("submit", number=3), call("submit", number=4))
    )

    await bench.finish()

    assert "Only a call of submit" in bench.fake.seen[1].last
    assert bench.library.log == ["submit 3"]


@pytest.mark.parametrize("fault", ["broken", "dropped", "ended_early"])
async def test_half_a_reply_is_paid_for_and_tried_again_but_never_acted_on(bench, fault):
    half = getattr(call("read", name="half").using(input=100_000), fault)()
    bench.fake.script(half, say("whole").using(input=100_000))

    assert (await bench.finish()).text == "whole"
    assert bench.library.log == []
    assert (await bench.cost()).usd == pytest.approx(0.4, abs=0.01)


async def test_retries_are_bounded_and_leave_the_conversation_as_it_was(bench):
    bench.fake.fail("POST", "/v1/messages", 429, headers={"retry-after": "0"}, times=99)
    with pytest.raises(Unavailable):
        await bench.round()
    assert (bench.fake.count("POST", "/v1/messages"), len(bench.conversation.entries)) == (5, 1)


async def test_a_rate_limit_that_asks_for_an_hour_is_not_waited_out(bench):
    bench.fake.fail("POST", "/v1/messages", 429, headers={"retry-after": "3600"})
    with pytest.raises(Unavailable):
        await bench.round()


async def test_a_reply_cut_off_at_the_output_limit_is_not_taken_for_an_answer(bench):
    bench.fake.script(calls(say("It is"), call("read", name="a")).stopping("max_tokens"), say("Short."))
    assert (await bench.finish()).text == "Short."
    assert bench.library.log == []


async def test_empty_replies_end_in_a_named_limit(bench):
    bench.fake.respond = say("")
    with pytest.raises(LimitReached, match="3 replies in a row"):
        await bench.finish()


async def test_a_cancelled_round_leaves_no_call_without_its_result(bench):
    bench.fake.script(call("meet"), say("done"))
    working = asyncio.create_task(bench.round())
    while not bench.library.together.n_waiting:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    working.cancel()
    with suppress(asyncio.CancelledError):
        await working

    assert (await bench.finish()).text == "done"
    assert bench.fake.seen[1]["messages"] == bench.fake.seen[0]["messages"]


async def test_long_output_is_cut_says_so_and_can_be_paged_after_a_restart(bench):
    def page(seen):
        return call("more_output", id=seen.results[0].partition('id="')[2].partition('"')[0], start=20_000)

    bench.fake.script(call("read", name="a", size=50_000), page, say("done"))
    await bench.finish()

    cut, paged = bench.fake.seen[1].results[0], bench.fake.seen[2].results[0]
    assert max(len(cut), len(paged)) <= MAX_RESULT_CHARACTERS
    assert cut.startswith("000000000") and cut.endswith("000004999 ") and "[Cut: 40,200 characters" in cut
    assert paged.startswith("000002000") and paged.endswith("start=29900.]")


async def test_our_own_secrets_never_reach_the_model(bench):
    secret = keep_secret("token-that-is-ours")
    bench.conversation.add_user_message(f"my key is {secret}")
    bench.fake.script(say("ok"))
    await bench.finish()
    assert "my key is [redacted]" in bench.fake.seen[0].text


async def test_each_request_extends_the_one_before_so_the_cache_is_read(bench):
    bench.fake.respond = numbered_reads(3000)
    for _ in range(25):
        await bench.round()
    cost = await bench.cost()
    assert cost.cached / cost.tokens > 0.9


async def test_a_conversation_goes_on_after_its_tools_have_changed(bench):
    bench.fake.script(call("read", name="a"), call("read", name="b"), say("done"))
    await bench.round()
    bench.boxes.append(Desk([]))

    assert (await bench.finish()).text == "done"
    assert "the text of a" in bench.fake.seen[2].text


async def test_only_the_configured_tools_are_offered_or_run(bench):
    bench.configure(SUBMITTER, tools=["meet"])
    bench.fake.script(call("read", name="a"), call("submit", number=1))
    await bench.finish()
    assert bench.fake.seen[0].tool_names == ["meet", "submit", "more_output"]
    assert bench.library.log == ["submit 1"]


def test_a_configured_prompt_replaces_the_roles_own_and_keeps_the_background(bench):
    settings = bench.fake.settings(prompts={"partner": "Be brief."})
    assert TALKER.begin("c", settings, "THE MAP").system == "Be brief.\n\nTHE MAP"


async def test_a_reader_is_told_what_is_left_then_refused_then_stopped(bench):
    bench.configure(budget={"read_rounds": 2})
    bench.fake.respond = numbered_reads()
    with pytest.raises(LimitReached, match="read_rounds"):
        await bench.finish()
    assert "Rounds left: 1." in bench.fake.seen[1].last
    assert "rounds are used up" in bench.fake.seen[3].results[0]
    assert len(bench.library.log) == 2


async def test_a_coders_reads_past_their_budget_spend_its_writing_rounds(bench):
    bench.configure(budget={"read_rounds": 2, "write_rounds": 3})
    bench.boxes.append(Desk([]))
    bench.fake.respond = numbered_reads()
    with pytest.raises(LimitReached, match="write_rounds"):
        await bench.finish()
    assert "Rounds left: 3, and 1 more that only read." in bench.fake.seen[1].last
    assert len(bench.library.log) == 5


async def test_circles_are_pointed_out_and_then_stopped(bench):
    bench.fake.respond = lambda seen: call("read", name="ab"[len(bench.fake.seen) % 2])
    with pytest.raises(LimitReached, match="circles"):
        await bench.finish()
    assert "You keep making the same calls" in bench.fake.seen[5].last


async def test_compaction_keeps_the_opening_the_pinned_and_the_latest_rounds(bench):
    bench.configure(
        compaction={"threshold_iterations": 4, "keep_recent_iterations": 2, "summary_model": "claude-haiku-4-5"}
    )
    bench.conversation.state.pinned["rule"] = "NEVER TOUCH BILLING"
    bench.fake.script(*(call("read", name=f"book{n}") for n in range(4)), say("THE NOTES"), say("done"))

    await bench.finish()

    summarising, after = bench.fake.seen[4:]
    assert summarising["model"] == "claude-haiku-4-5"
    assert "book1" in summarising.text and "book2" not in summarising.text
    assert all(kept in after.text for kept in ("THE TICKET", "THE NOTES", "NEVER TOUCH BILLING", "book2", "book3"))
    assert "book1" not in after.text


async def test_compaction_that_ends_near_the_threshold_does_not_fire_on_every_call(bench):
    bench.configure(compaction={"max_context_tokens": 4000})
    bench.conversation = TALKER.begin("c", bench.settings, "")
    bench.conversation.add_user_message("ticket " * 2400)
    bench.fake.respond = numbered_reads(500)
    for _ in range(20):
        await bench.round()
    assert 1 <= sum(not seen.tool_names for seen in bench.fake.seen) <= 3


async def test_a_summary_that_fails_does_not_end_work_that_still_fits(bench):
    bench.configure(compaction={"threshold_iterations": 2, "keep_recent_iterations": 1})
    bench.fake.script(call("read", name="a"), call("read", name="b"), say("no").stopping("refusal"), say("done"))
    assert (await bench.finish()).text == "done"
    assert "the text of a" in bench.fake.seen[-1].text


async def test_a_request_that_the_server_finds_too_long_is_compacted_once(bench):
    bench.fake.context_window = 6000
    bench.fake.respond = numbered_reads(9000)
    for _ in range(4):
        await bench.round()
    assert any("THE NOTES" in seen.text for seen in bench.fake.seen)


async def test_with_compaction_off_results_are_shortened_until_even_that_does_not_fit(bench):
    bench.configure(compaction={"is_enabled": False})
    bench.fake.context_window, bench.fake.respond = 1000, numbered_reads(9000)
    with pytest.raises(Refused, match="context_window"):
        await bench.finish()


async def test_a_small_window_sizes_replies_results_and_compaction(bench):
    bench.configure(context_window=4000)
    bench.conversation = TALKER.begin("c", bench.settings, "")
    bench.conversation.add_user_message("THE TICKET")
    bench.fake.context_window, bench.fake.respond = 3000, numbered_reads(50_000)
    for _ in range(8):
        await bench.round()
    assert {seen["max_tokens"] for seen in bench.fake.seen} == {1000}
    assert not bench.fake.refused


async def test_a_cap_is_never_passed_is_named_and_can_be_extended(bench):
    bench.configure(budget={"usd_per_run": 0.5})
    bench.fake.respond = lambda seen: numbered_reads()(seen).using(input=100, output=seen["max_tokens"])
    with pytest.raises(LimitReached, match=r"\$0.5 per run") as reached:
        await bench.finish()
    assert 0.45 < (await bench.cost()).usd <= 0.5

    async with bench.db.transaction() as tx:
        extend(tx, "shop", reached.value.account, 0.5, "slack:U1")
    with pytest.raises(LimitReached):
        await bench.finish()
    assert 0.9 < (await bench.cost()).usd <= 1


@pytest.mark.usefixtures("each_database")
async def test_parallel_calls_cannot_pass_the_days_cap_together():
    async with Database() as db, FakeModel() as fake:
        bench = Bench(db, fake)
        fake.respond = lambda seen: say("long").using(input=100, output=seen["max_tokens"])

        async def ask(number):
            agent = bench.configure(account=f"turn:{number}", budget={"usd_per_day": 0.5})
            (conversation := TALKER.begin(str(number), bench.settings, "")).add_user_message("hello")
            return await agent.round(conversation, [])

        results = await asyncio.gather(*map(ask, range(8)), return_exceptions=True)

        refused = [str(result) for result in results if isinstance(result, LimitReached)]
        assert len(refused) >= 4 and all("per day" in text for text in refused)
        assert 0.3 < sum([(await bench.cost(f"turn:{number}")).usd for number in range(8)]) <= 0.5


async def test_a_model_with_no_known_price_is_capped_by_tokens_and_never_shown_as_free(bench):
    bench.configure(model="my-local-model", budget={"usd_per_run": 1, "unpriced_tokens_per_usd": 50_000})
    bench.fake.respond = lambda seen: numbered_reads()(seen).using(input=10_000, output=10)
    with pytest.raises(LimitReached, match="no known price"):
        await bench.finish()
    cost = await bench.cost()
    assert 30_000 < cost.tokens <= 50_000
    assert "incomplete" in str(cost) and "$0" not in str(cost)


async def test_a_server_that_reports_no_tokens_is_charged_an_estimate(bench):
    bench.conversation.add_user_message("word " * 3000)
    bench.fake.script(say("ok").using())
    await bench.finish()
    assert (await bench.cost()).tokens > 3000
