"""A project is open only in its channels, and by direct message to their members."""

import re

import pytest
import yaml

from tests.fakes.chat import GUEST, MEMBER, OTHER_MEMBER
from tests.fakes.slack import PRIVATE_CHANNEL, SHARED_CHANNEL
from tests.fakes.teams import FOREIGN_CHANNEL, GROUP_CHAT
from tests.support import commit

on_both = pytest.mark.parametrize("platform", ["slack", "teams"])
QUESTION = "what does it do?"


@on_both
async def test_with_no_channels_nobody_gets_code_until_the_line_from_the_refusal_is_added(team, caplog):
    del team.world.project["channels"]

    assert "No project is open" in (await team.say(QUESTION, direct=True)).text
    refusal = await team.say(QUESTION, thread=None)
    assert team.asked == []
    assert "shop has no `channels`" in caplog.text

    team.world.project |= yaml.safe_load(re.search(r"channels: \[.*?\]", refusal.text)[0])
    await team.restart()
    assert "It sums" in (await team.say(QUESTION)).text


@on_both
async def test_a_direct_message_is_answered_only_for_a_full_member_of_a_listed_channel(team):
    team.world.project["channels"] = ["C0ELSEWHERE", FOREIGN_CHANNEL, team.chat.channel]
    team.chat.absent = {MEMBER}

    assert "No project is open" in (await team.say(QUESTION, direct=True)).text
    assert "only for full members" in (await team.say(QUESTION, thread=None, direct=True, user=GUEST)).text
    assert team.asked == []
    assert "It sums" in (await team.say(QUESTION, thread=None, direct=True, user=OTHER_MEMBER)).text


@pytest.mark.parametrize("platform", ["teams"])
async def test_a_group_chat_is_not_a_direct_message(team):
    team.world.project["channels"] = [team.chat.channel]
    assert "No project is open in this channel" in (await team.say(QUESTION, channel=GROUP_CHAT)).text


async def test_someone_who_left_the_channel_cannot_approve_their_card_but_can_move_to_another_project(team, tmp_path):
    commit(tmp_path / "blog", {"post.py": "pass\n"})
    team.world.project["channels"] = [team.chat.channel]
    await team.propose(direct=True)
    team.chat.absent = {MEMBER}
    team.world.config["projects"]["blog"] = {"repos": [str(tmp_path / "blog")], "channels": [SHARED_CHANNEL]}
    await team.restart()

    assert "not open to you" in (await team.press("Approve")).text
    assert team.github.issues == {}
    assert "about blog" in (await team.say("project blog")).text


async def test_an_app_without_the_scope_for_members_refuses_and_names_the_scope(team):
    team.world.project["channels"] = [team.chat.channel]
    team.chat.scopes.remove("channels:read")

    assert "channels:read" in (await team.say(QUESTION, direct=True)).text
    assert team.asked == []


@pytest.mark.parametrize(
    ("platform", "channel", "fix"),
    [("slack", PRIVATE_CHANNEL, "Invite the bot"), ("teams", FOREIGN_CHANNEL, "Add the app to that channel's team")],
)
async def test_a_channel_that_the_bot_cannot_see_opens_nothing_and_the_fix_is_named(team, channel, fix):
    team.world.project["channels"] = [channel]
    assert fix in (await team.say(QUESTION, direct=True)).text
    assert team.asked == []


async def test_all_opens_a_project_to_a_member_who_is_in_no_channel(team):
    team.world.project["channels"] = "all"
    team.chat.absent = {MEMBER}
    assert "It sums" in (await team.say(QUESTION, direct=True)).text
