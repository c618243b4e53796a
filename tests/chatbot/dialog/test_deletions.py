"""A deleted message is kept from the model and leaves what we store."""

import pytest
from sqlalchemy import select

from core.store.tables import EntryRow, MessageRow
from tests.fakes.model import call, say

on_both = pytest.mark.parametrize("platform", ["slack", "teams"])
PRIVATE = "the zebra merger closes in May"


async def stored(team):
    db = team.world.app.db
    return "\n".join([*await db.all(select(MessageRow.body)), *await db.all(select(EntryRow.body))])


@on_both
async def test_a_message_deleted_before_its_turn_never_reaches_the_model(team):
    team.script.append(slow := say("In cents.").stalled())
    await team.send("what unit are prices in?")
    await slow.reached.wait()
    await team.send(PRIVATE)
    await team.chat.delete(PRIVATE)
    slow.release.set()
    await team.settled()
    assert len(team.asked) == 1

    await team.say("and the total?")

    assert "zebra" not in team.asked[-1].text + await stored(team)


@on_both
async def test_a_message_deleted_later_leaves_the_transcript_and_later_prompts_and_the_rest_stays(team):
    team.script += [say("Noted."), say("In cents.")]
    await team.say(PRIVATE)
    await team.say("what unit are prices in?")
    assert "zebra" in team.asked[-1].text

    await team.chat.delete(PRIVATE)
    await team.say("and the total?")

    assert "zebra" not in team.asked[-1].text + await stored(team)
    assert all(words in team.asked[-1].text for words in ("what unit are prices in?", "In cents."))


async def test_a_deleted_messages_files_go_with_it(team):
    await team.say("here is one", files={"kept.txt": b"a giraffe"})
    await team.say("see the file", files={"notes.txt": PRIVATE.encode()})
    assert "zebra" in team.asked[-1].text

    await team.chat.delete("see the file")
    await team.say("and the total?")

    assert "zebra" not in team.asked[-1].text + await stored(team)
    assert "giraffe" in team.asked[-1].text


async def test_deleting_the_question_ends_its_turn_after_the_round_under_way(team):
    team.script.append(slow := call("read_file", path="cart.py").stalled())
    await team.send(PRIVATE)
    await slow.reached.wait()

    await team.chat.delete(PRIVATE)
    slow.release.set()

    assert "was deleted" in (await team.settled()).text
    assert len(team.asked) == 1
    assert "zebra" not in await stored(team)


@on_both
async def test_a_message_that_is_delivered_after_its_deletion_is_dropped(team):
    await team.say("what unit are prices in?")
    late = team.chat.write(PRIVATE, thread=team.thread)
    await team.chat.delete(PRIVATE)

    await team.chat.deliver(late)
    await team.settled()

    assert len(team.asked) == 1
    assert "zebra" not in await stored(team)


async def test_a_summary_that_may_retell_a_deleted_message_gives_way_to_the_words_that_remain(team):
    team.world.config["agent"] = {"compaction": {"threshold_iterations": 3, "keep_recent_iterations": 1}}
    team.world.cast.summariser.append(say("They spoke of a zebra."))
    for text in ("hello there", PRIVATE, "what unit are prices in?", "and the total?"):
        await team.say(text)
    assert "They spoke of a zebra." in team.asked[-1].text

    await team.chat.delete(PRIVATE)
    await team.say("anything else?")

    assert "zebra" not in team.asked[-1].text + await stored(team)
    assert "what unit are prices in?" in team.asked[-1].text
