import asyncio
import json
from dataclasses import replace

import aiohttp
import pytest

from chatbot.platforms.chat import Button, Message, Post, Speaker, Thread
from chatbot.platforms.slack import from_env, listener
from chatbot.platforms.slack.mrkdwn import to_markdown
from core.errors import ConfigError, NotFound, Refused
from core.files import Attachment
from tests.fakes.slack import BOT, CHANNEL, PRIVATE_CHANNEL, SHARED_CHANNEL, TEAM, FakeSlack, signed
from tests.support import eventually


@pytest.fixture
def slack():
    return FakeSlack()


@pytest.fixture
async def chat(start, slack):
    return await start(slack)


async def status_of(slack, body, headers):
    headers = headers | {"Content-Type": "application/json"}
    async with aiohttp.request("POST", f"{slack.bot_url}/slack/events", data=body, headers=headers) as response:
        return response.status, await response.text()


@pytest.mark.parametrize(
    ("env", "missing"),
    [({"SLACK_APP_TOKEN": "xapp-1"}, "SLACK_BOT_TOKEN"), ({"SLACK_BOT_TOKEN": "xoxb-1"}, "SLACK_SIGNING_SECRET")],
)
def test_a_missing_variable_is_named(monkeypatch, env, missing):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=missing):
        from_env()


@pytest.mark.parametrize("variable", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
async def test_a_wrong_token_is_named_at_start(start, variable):
    with pytest.raises(ConfigError, match=f"invalid_auth.*{variable}"):
        await start(FakeSlack(socket_mode=True), **{variable: "xoxb-revoked-token"})


async def test_both_copies_of_a_mention_are_equal_and_cost_no_api_call(chat, slack, inbox):
    slack.requests.clear()
    thread = await slack.say("is List<T> & co fine?", files={"a.png": b"x"})
    files = (Attachment("a.png", f"{slack.url}/files-pri/F2/file"),)
    expected = Message(
        Thread("slack", TEAM, CHANNEL, thread), thread, "U0MEMBER", "is List<T> & co fine?", True, False, files
    )
    assert inbox == [replace(expected, written=float(thread))] * 2
    assert slack.requests == []


@pytest.mark.parametrize(
    "change",
    [
        {"user": BOT},
        {"subtype": "message_replied", "hidden": True},
        {"subtype": "message_changed", "message": {"text": "a", "reply_count": 1}, "previous_message": {"text": "a"}},
        {"type": "reaction_added"},
    ],
)
async def test_what_no_person_just_wrote_is_acknowledged_and_dropped(chat, slack, inbox, change):
    await slack.send_events(slack.write(f"<@{BOT}> hello") | change)
    assert inbox == []


@pytest.mark.parametrize(
    "change", [{"bot_id": "B0OTHER"}, {"user": "USLACKBOT"}, {"user": "USLACK"}, {"subtype": "channel_join"}]
)
async def test_apps_and_slack_itself_never_address_the_bot(chat, slack, inbox, change):
    await slack.send_events(slack.write(f"<@{BOT}> hello") | change)
    assert [(one.is_app, one.addressed) for one in inbox] == [(True, False)]


@pytest.mark.parametrize(
    ("mrkdwn", "markdown"),
    [
        ("a &lt;b&gt; &amp;amp; &copy", "a <b> &amp; &copy"),
        ("<https://a.example/?x=1&amp;y=2|the docs>", "[the docs](https://a.example/?x=1&y=2)"),
        ("<https://a.example/~a~/*b*>", "https://a.example/~a~/*b*"),
        ("open <http://setup.py|setup.py>, mail <mailto:a@b.example|a@b.example>", "open setup.py, mail a@b.example"),
        ("<@U1> <!here> <#C1|ops> <!subteam^S1|@core>", "@U1 @here #ops @core"),
        ("*bold* _it_ ~gone~ 2*3*4 *args, **kwargs", "**bold** _it_ ~~gone~~ 2*3*4 *args, **kwargs"),
        ("try ```if a &lt; *b*:\n  <http://x.py|x.py>``` now", "try \n```\nif a < *b*:\n  x.py\n```\n now"),
        ("`*a* &amp;&amp; b`", "`*a* && b`"),
        ("• one\n    ◦ two\n&gt; said", "- one\n    - two\n> said"),
    ],
)
def test_mrkdwn_becomes_markdown(mrkdwn, markdown):
    assert to_markdown(mrkdwn) == markdown


async def test_only_a_fresh_right_signature_is_let_in(chat, slack):
    body = json.dumps({"type": "url_verification", "challenge": "abc123"})
    wrong = [
        {},
        signed(body, secret="another-secret"),
        signed(body, age=600),
        signed(body + " "),
        signed(body) | {"X-Slack-Request-Timestamp": "soon"},
        signed(body) | {"X-Slack-Signature": "v0=é"},
    ]
    assert [(await status_of(slack, body, headers))[0] for headers in wrong] == [401] * len(wrong)
    assert (await status_of(slack, b"\xff", signed(body)))[0] == 401
    assert await status_of(slack, body, signed(body)) == (200, '{"challenge": "abc123"}')


async def test_a_command_arrives_in_the_channel(chat, slack, inbox):
    await slack.command("/create-phase", "cache <T> lookups")
    await slack.command("/execute-phase")
    assert [(one.text, one.thread.id, one.addressed) for one in inbox] == [
        ("/create-phase cache <T> lookups", "", True),
        ("/execute-phase", "", True),
    ]
    assert inbox[0].id != inbox[1].id


async def test_a_post_in_the_channel_opens_a_thread(chat, slack, inbox):
    await slack.command("/create-phase")
    root = await chat.post(inbox[0].thread, Post("Which?", buttons=(Button("This", "this"),)), "m1")
    assert slack.threads() == [root] == [await chat.find(inbox[0].thread, "m1")]
    await slack.press(slack.posts(root)[0], "This")
    assert inbox[-1].thread.id == root


async def test_the_caller_of_a_command_learns_why_the_bot_cannot_post(chat, slack, inbox):
    await slack.command("/create-phase", "x", channel=PRIVATE_CHANNEL)
    assert (await chat.identify(inbox[0])).is_member
    with pytest.raises(NotFound, match="Invite the bot"):
        await chat.post(inbox[0].thread, Post("On it"), "m1")
    [told] = slack.whispers
    assert "/invite @threadsmith" in told


async def test_a_mark_is_found_on_any_page_and_after_an_update(chat, slack, inbox):
    thread = await slack.say("hi")
    for number in range(40):
        slack.write(str(number), thread=thread)
    id = await chat.post(inbox[0].thread, Post("draft"), "m1")
    await chat.update(inbox[0].thread, id, Post("final"))
    assert (await chat.find(inbox[0].thread, "m1"), await chat.find(inbox[0].thread, "m2")) == (id, None)


async def test_a_shared_channel_is_recognised_from_an_event_and_from_a_command(chat, slack, inbox):
    await slack.say("hi", channel=SHARED_CHANNEL)
    await slack.command("/create-phase", channel=SHARED_CHANNEL)
    assert inbox[0].from_outside
    assert [await chat.identify(one) for one in inbox] == [Speaker("member", True, in_shared_channel=True)] * 3
    assert slack.count("POST", "users.info") == slack.count("POST", "conversations.info") == 1


async def test_a_channel_that_was_just_shared_is_recognised_before_its_look_up_expires(chat, slack, inbox):
    await slack.say("hi")
    assert not (await chat.identify(inbox[0])).in_shared_channel
    assert (await chat.identify(replace(inbox[0], from_outside=True))).in_shared_channel


async def test_a_file_that_arrives_as_a_bare_id_is_looked_up(chat, slack, inbox):
    await slack.say("see", files={"a.txt": b"content"}, mention=False)
    await slack.send_events(slack.write("") | {"files": [{"id": "F2", "file_access": "check_file_info"}]})
    assert await chat.download(inbox[1].files[0]) == b"content"


async def test_a_login_page_is_not_taken_for_the_file(chat, slack, inbox):
    slack.can_read_files = False
    await slack.say("see", files={"a.txt": b"content"})
    with pytest.raises(Refused, match="login"):
        await chat.download(inbox[0].files[0])


async def test_a_link_opens_the_thread(chat):
    link = await chat.link(Thread("slack", TEAM, CHANNEL, "1800000000.000100"))
    assert link == f"https://home.slack.com/archives/{CHANNEL}/p1800000000000100"


async def test_socket_mode_delivers_everything_and_serves_no_route(start, inbox):
    slack = FakeSlack(socket_mode=True)
    chat = await start(slack)
    await eventually(chat.is_ready)
    thread = await slack.say("hello")
    await chat.post(inbox[0].thread, Post("Go?", buttons=(Button("Approve", "approve 1"),)), "m1")
    await slack.press(slack.posts(thread)[0], "Approve")
    await slack.command("/execute-phase", "7")
    assert [one.text for one in inbox] == ["hello", "hello", "approve 1", "/execute-phase 7"]
    assert (await status_of(slack, "{}", signed("{}")))[0] == 404


async def test_socket_mode_does_not_acknowledge_what_was_not_stored(start, inbox, caplog):
    slack = FakeSlack(socket_mode=True)
    await eventually((await start(slack)).is_ready)
    inbox.is_broken = True
    lost = asyncio.create_task(slack.say("first", mention=False))
    await eventually(lambda: "the database is down" in caplog.text)
    inbox.is_broken = False
    await slack.say("second", mention=False)
    assert [event.is_set() for event in slack.acknowledged.values()] == [False, True]
    lost.cancel()


async def test_a_dropped_socket_is_opened_again_and_readiness_fails_meanwhile(start, inbox):
    slack = FakeSlack(socket_mode=True)
    chat = await start(slack)
    await eventually(chat.is_ready)
    reopening = slack.hold("POST", "apps.connections.open")
    await slack.socket.close()
    await reopening.reached.wait()
    assert not await chat.is_ready()
    reopening.release.set()
    await eventually(chat.is_ready)
    await slack.say("still there?", mention=False)
    assert [one.text for one in inbox] == ["still there?"]


async def test_a_socket_address_that_failed_is_not_tried_for_ever(start, monkeypatch):
    monkeypatch.setattr(listener, "PING_SECONDS", 0.3)
    slack = FakeSlack(socket_mode=True)
    handshake = slack.hold("GET", "/link")
    chat = await start(slack)
    await handshake.reached.wait()
    slack.expire_socket_addresses()
    handshake.release.set()
    await eventually(chat.is_ready)
    assert slack.count("POST", "apps.connections.open") >= 2
