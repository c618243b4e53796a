"""Nobody can starve the rest, and nothing leaves a thread stuck."""

import asyncio
import re

import pytest

from chatbot.cli.threads import forget
from chatbot.dialog import inbox
from chatbot.dialog.partner import turn_slots
from chatbot.platforms.chat import Message, Thread
from tests.fakes.chat import OTHER_MEMBER
from tests.fakes.model import say
from tests.support import commit, statements
from tests.world import SHOP


def test_rates_count_each_message_once_warn_once_and_begin_again_each_minute():
    now = 0
    counted = inbox.RateLimits(lambda: now)

    def refusal(author, id, thread="1", is_stop=False):
        return counted.refusal(Message(Thread("slack", "T", "C", thread), str(id), author, "hi"), is_stop=is_stop)

    assert not any(refusal("noisy", id, thread=str(id)) is not None for id in [*range(30), *range(30)])
    assert "30 messages a minute" in refusal("noisy", 30)
    assert refusal("noisy", 31) == ""
    assert refusal("noisy", 32, is_stop=True) is None
    assert [refusal(f"person{id}", id, thread="crowd") for id in range(120)] == [None] * 120
    assert "120 in one thread" in refusal("late", 120, thread="crowd")
    assert refusal("late", 121, thread="quiet") is None
    now = 60
    assert refusal("noisy", 33) is None


async def test_a_flood_and_an_overlong_message_are_refused_at_once_while_others_are_served(team, monkeypatch):
    monkeypatch.setattr(inbox, "PER_PERSON_MINUTE", 3)
    monkeypatch.setattr(turn_slots, "TURNS_PER_PERSON", 1)
    team.script.append(slow := say("At last.").stalled())
    await team.send("first")
    await slow.reached.wait()
    await team.send("x" * 50_001)
    await team.world.post_with(team.thread, "longer than 50,000 characters")

    crowded, *flood = [await team.chat.say(f"again {n}") for n in range(6)]
    await team.world.post_with(crowded, "the most at a time")
    await team.world.post_with(await team.chat.say("may I?", user=OTHER_MEMBER), "It sums")
    slow.release.set()
    await team.settled()

    assert [len(team.chat.posts(thread)) for thread in flood] == [1, 0, 0, 0, 0]
    assert "3 messages a minute" in team.chat.posts(flood[0])[0].text
    assert len(team.asked) == 2


@pytest.mark.usefixtures("each_database")
async def test_an_acknowledgement_reads_once_and_writes_only_what_is_new(team):
    await team.say("what does it do?")
    message = Message(Thread("slack", "T0HOME", team.chat.channel, team.thread), "9", "U0MEMBER", "help", True)
    with statements() as seen:
        await team.world.app.dialog.receive(message)
        await team.world.app.dialog.receive(message)

    ours = [text for task, text in seen if task is asyncio.current_task()]
    kinds = [text.split()[0] for text in ours if re.search(r"\b(sessions|messages|posts)\b", text)]
    assert sorted(kinds) == ["INSERT", "SELECT", "SELECT", "UPDATE"]
    await team.settled()


async def test_a_thread_deleted_during_a_turn_ends_quietly_and_can_begin_again(team, caplog):
    team.script.append(slow := say("Too late.").stalled())
    await team.send("a secret")
    await slow.reached.wait()
    await team.world.post_with(team.thread, "Looking into it")

    await forget(1)
    slow.release.set()

    assert "Too late." not in (await team.settled()).text
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
    assert "It sums" in (await team.say("hello again")).text


async def test_work_that_cannot_go_on_says_so_and_frees_its_thread(team):
    team.script.append(slow := say("Never.").stalled())
    await team.send("what does it do?")
    await slow.reached.wait()
    commit(team.world.folder / "store", SHOP)
    team.world.config["projects"] = {"store": {"repos": [str(team.world.folder / "store")], "channels": "all"}}

    await team.restart()

    assert "shop is no longer in the config" in (await team.settled()).text
    assert "It sums" in (await team.say("and now?")).text
