"""What holds for Slack and Teams alike."""

import asyncio
import socket

import pytest

from chatbot.platforms.chat import Button, Post, Speaker, Tone
from core.errors import NotFound, Refused, Unavailable, Unclear
from core.files import Attachment
from core.redaction import keep_secret
from tests.fakes.chat import GUEST, MEMBER, OTHER_MEMBER, OUTSIDER, USERS, NotAcknowledged
from tests.fakes.service import FakeService
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.support import eventually

CARD = Post(
    "Cache **all** look-ups.",
    title="Phase p0001",
    facts=(("Tracker", "[acme/shop](https://example.com/shop)"),),
    note="Read at `abc1234`",
    buttons=(Button("Approve", "approve 1", Tone.PRIMARY), Button("Edit", "edit"), Button("Reject", "no", Tone.DANGER)),
)
POSTING = {FakeSlack: ("POST", "chat.postMessage"), FakeTeams: ("POST", "/activities$")}
UPDATING = {FakeSlack: ("POST", "chat.update"), FakeTeams: ("PUT", "/activities/")}


@pytest.fixture(params=[FakeSlack, FakeTeams])
def fake(request):
    return request.param()


@pytest.fixture
async def chat(start, fake):
    return await start(fake)


@pytest.fixture
async def thread(chat, fake, inbox):
    """The fake's name for a new thread. The adapter's is `inbox[0].thread`."""
    return await fake.say("hello")


async def test_mentions_replies_and_direct_messages_are_told_apart(chat, fake, inbox):
    thread = await fake.say("does Threadsmith take a List<T> & more?")
    await fake.say("a thought", user=OTHER_MEMBER, thread=thread, mention=False)
    await fake.say(f"<@{fake.ids[MEMBER]}> agreed", user=OTHER_MEMBER, thread=thread, mention=False)
    await fake.say("in private", direct=True)
    mention, reply, aside, direct = dict.fromkeys(inbox)
    assert (mention.text, mention.author) == ("does Threadsmith take a List<T> & more?", fake.ids[MEMBER])
    assert (mention.thread.platform, mention.thread.channel) == (chat.platform, fake.channel)
    assert mention.thread == reply.thread == aside.thread != direct.thread
    assert [one.addressed for one in (mention, reply, aside, direct)] == [True, False, False, True]
    assert [one.mentions_others for one in (mention, reply, aside, direct)] == [False, False, True, False]
    assert aside.text.startswith("@") and aside.text.endswith(" agreed")


async def test_a_redelivery_is_equal_even_after_a_restart(start, fake, thread, inbox):
    first = len(inbox)
    await start(fake)
    await fake.redeliver()
    assert len(inbox) == 2 * first
    assert len(set(inbox)) == 1


async def test_what_was_not_stored_is_not_acknowledged(chat, fake, thread, inbox):
    await chat.post(inbox[0].thread, CARD, "m1")
    inbox.is_broken = True
    with pytest.raises(NotAcknowledged, match="500"):
        await fake.say("lost?")
    with pytest.raises(NotAcknowledged, match="500"):
        await fake.press(fake.posts(thread)[0], "Approve")


async def test_a_card_shows_all_its_parts(chat, fake, thread, inbox):
    await chat.post(inbox[0].thread, CARD, "m1")
    [card] = fake.posts(thread)
    assert card.buttons == ["Approve", "Edit", "Reject"]
    for words in ("Phase p0001", "Tracker", "acme/shop (https://example.com/shop)", "Cache all look-ups.", "abc1234"):
        assert words in card.text


async def test_a_press_keeps_its_id_when_redelivered_and_a_second_press_has_another(chat, fake, thread, inbox):
    id = await chat.post(inbox[0].thread, CARD, "m1")
    [card] = fake.posts(thread)
    fake.requests.clear()
    await fake.press(card, "Approve", user=OTHER_MEMBER)
    await fake.redeliver()
    await fake.press(card, "Approve", user=OTHER_MEMBER)
    press, again, second = inbox[-3:]
    assert fake.requests == []
    assert press == again and press.id != second.id
    assert (press.text, press.pressed_on, press.author) == ("approve 1", id, fake.ids[OTHER_MEMBER])
    assert press.addressed and press.thread == inbox[0].thread


async def test_an_update_replaces_a_card_and_its_buttons(chat, fake, thread, inbox):
    id = await chat.post(inbox[0].thread, CARD, "m1")
    await chat.update(inbox[0].thread, id, Post("Filed."))
    assert [(post.text, post.buttons) for post in fake.posts(thread)] == [("Filed.", [])]


async def test_a_restarted_adapter_writes_in_a_stored_thread(start, fake, thread, inbox):
    restarted = await start(fake)
    await restarted.post(inbox[0].thread, Post("The pull request is open."), "m1")
    assert [post.text for post in fake.posts(thread)] == ["The pull request is open."]


async def test_only_full_members_count_as_members(chat, fake, inbox):
    for user in USERS:
        await fake.say("hi", user=user, mention=False)
    assert [await chat.identify(message) for message in inbox] == [
        Speaker(MEMBER, True),
        Speaker(OTHER_MEMBER, True),
        Speaker(GUEST, False),
        Speaker(OUTSIDER, False),
    ]
    fake.requests.clear()
    await chat.identify(inbox[0])
    assert fake.requests == []


async def test_a_rate_limit_is_waited_out(chat, fake, thread, inbox):
    fake.fail(*POSTING[type(fake)], 429, headers={"Retry-After": "0"}, times=2)
    await chat.post(inbox[0].thread, Post("once"), "m1")
    assert [post.text for post in fake.posts(thread)] == ["once"]


async def test_a_post_is_not_repeated_after_an_unclear_failure_but_an_update_is(chat, fake, thread, inbox):
    fake.fail(*POSTING[type(fake)], 502, after=True)
    with pytest.raises(Unclear):
        await chat.post(inbox[0].thread, Post("once"), "m1")
    [post] = fake.posts(thread)
    fake.fail(*UPDATING[type(fake)], 502)
    await chat.update(inbox[0].thread, post.id, Post("changed"))
    assert [post.text for post in fake.posts(thread)] == ["changed"]


async def test_updating_a_deleted_post_is_not_found(chat, thread, inbox):
    with pytest.raises(NotFound):
        await chat.update(inbox[0].thread, "1", Post("changed"))


async def test_an_unreachable_service_is_unavailable(start, fake):
    with socket.socket() as deaf, pytest.raises(Unavailable, match="could not be reached"):
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        await start(fake, SLACK_API_URL=url, TEAMS_LOGIN_URL=url)


async def test_a_failed_preview_is_neither_raised_nor_repeated(chat, fake, thread, inbox):
    id = await chat.post(inbox[0].thread, Post("…"), "m1")
    fake.fail(*UPDATING[type(fake)], 429, headers={"Retry-After": "600"})
    for length in range(1, 50):
        await chat.preview(inbox[0].thread, id, "a" * length)
    await chat.update(inbox[0].thread, id, Post("done"))
    assert (fake.count(*UPDATING[type(fake)]), fake.posts(thread)[0].text) == (2, "done")


async def test_a_preview_shows_in_the_post(chat, fake, thread, inbox):
    id = await chat.post(inbox[0].thread, Post("…"), "m1")
    await chat.preview(inbox[0].thread, id, "Some words.\n\n```\nthe end")
    await eventually(lambda: fake.posts(thread)[0].text.endswith("the end"))


async def test_the_preview_of_a_stopped_turn_cannot_overwrite_the_last_word(chat, fake, thread, inbox):
    id = await chat.post(inbox[0].thread, Post("…"), "m1")
    slow = fake.hold(*UPDATING[type(fake)])
    turn = asyncio.create_task(chat.preview(inbox[0].thread, id, "half a"))
    await slow.reached.wait()
    turn.cancel()
    update = asyncio.create_task(chat.update(inbox[0].thread, id, Post("Stopped.")))
    assert not (await asyncio.wait([update], timeout=0.1))[0]
    slow.release.set()
    await update
    assert fake.posts(thread)[0].text == "Stopped."


async def test_secrets_are_masked_everywhere_in_a_post(chat, fake, thread, inbox):
    secret = keep_secret("s3cret_*value*")
    post = Post(secret, title=secret, facts=((secret, secret),), note=secret, buttons=(Button(secret, secret),))
    await chat.post(inbox[0].thread, post, "m1")
    assert "s3cret" not in str(fake.posts(thread)[0].raw)


async def test_images_and_documents_are_downloaded(chat, fake, inbox):
    await fake.say("", direct=True, files={"shot.png": b"pixels", "notes.txt": b"words"})
    assert [await chat.download(file) for file in inbox[0].files] == [b"pixels", b"words"]


async def test_a_file_on_another_host_is_not_fetched(chat):
    async with FakeService() as elsewhere:
        with pytest.raises(Refused):
            await chat.download(Attachment("a.png", f"{elsewhere.url}/a.png"))
    assert elsewhere.requests == []


async def test_a_bot_called_in_late_reads_what_people_wrote_before(chat, fake, inbox):
    thread = await fake.say("root", mention=False)
    for number in range(20):
        fake.write(f"reply {number}", thread=thread, user=OTHER_MEMBER)
    await chat.post(inbox[0].thread, Post("ours"), "m1")
    await fake.say("what do you think?", thread=thread)
    fake.write("later", thread=thread)
    history = await chat.history(inbox[-1].thread, inbox[-1].id)
    assert [one.text for one in history] == ["root", *(f"reply {number}" for number in range(20))]
    assert [one.author for one in history[:2]] == [fake.ids[MEMBER], fake.ids[OTHER_MEMBER]]
    assert await chat.history(inbox[0].thread, inbox[0].id) == []
