"""What the platforms offer beyond plain posts."""

import pytest

from chatbot.platforms.chat import Button, Mention, Post
from tests.fakes.chat import GUEST, MEMBER, OTHER_MEMBER
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams

both = pytest.mark.parametrize("kind", [FakeSlack, FakeTeams])


@both
async def test_only_a_posts_mentions_notify_and_only_people_of_this_platform(start, inbox, kind):
    fake = kind()
    chat = await start(fake)
    thread = await fake.say("hi")
    people = (f"{chat.platform}:{fake.ids[OTHER_MEMBER]}", f"gitlab:{fake.ids[MEMBER]}", f"{chat.platform}:!channel")
    post = Post(f"<@{fake.ids[GUEST]}> <at>guest</at>", mentions=tuple(map(Mention, people)))

    await chat.post(inbox[0].thread, post, "m1")

    assert fake.mentioned(fake.posts(thread)[0]) == [OTHER_MEMBER]
    assert "channel" not in fake.posts(thread)[0].text


async def test_slacks_home_is_filled_for_whoever_opens_it(start, inbox):
    slack = FakeSlack()
    chat = await start(slack)
    await chat.show_home(slack.ids[MEMBER], Post("- A plan", "Waiting", buttons=(Button("Go", "go"),)))

    assert await slack.open_home() == "Waiting\nA plan"
    assert (await chat.identify(inbox[0].message)).is_direct
    assert "actions" not in [block["type"] for block in slack.homes[slack.ids[MEMBER]]["blocks"]]
