import asyncio
import time

import pytest

from chatbot.platforms.chat import Button, Post, Speaker
from chatbot.platforms.teams import authentication, from_env
from chatbot.platforms.teams.contents import to_markdown
from core.errors import ConfigError, Refused
from tests.fakes.chat import MEMBER, NotAcknowledged
from tests.fakes.service import FakeService
from tests.fakes.teams import (
    APP_ID,
    GROUP_CHAT,
    MIXED_CHAT,
    OTHER_TENANT,
    SHARED_CHANNEL,
    TENANT,
    FakeTeams,
    signing_key,
)


@pytest.fixture
def teams():
    return FakeTeams()


@pytest.fixture
async def chat(start, teams):
    return await start(teams)


async def refusal(teams, activity, authorization=None):
    with pytest.raises(NotAcknowledged) as refused:
        await teams.deliver(activity, authorization)
    return refused.value.args[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [("TEAMS_APP_ID", ""), ("TEAMS_APP_ID", " "), ("TEAMS_APP_PASSWORD", ""), ("TEAMS_TENANT_ID", "acme.example")],
)
def test_an_empty_or_malformed_variable_is_named(monkeypatch, teams, name, value):
    for variable, setting in (teams.env | {name: value}).items():
        monkeypatch.setenv(variable, setting)
    with pytest.raises(ConfigError, match=name):
        from_env()


async def test_a_wrong_password_is_named_at_start(start, teams):
    with pytest.raises(ConfigError, match=r"AADSTS7000215.*TEAMS_APP_PASSWORD"):
        await start(teams, TEAMS_APP_PASSWORD="an-expired-password")


async def test_ids_in_capitals_work(start, teams, inbox):
    await start(teams, TEAMS_APP_ID=APP_ID.upper(), TEAMS_TENANT_ID=TENANT.upper())
    await teams.say("hi")
    assert inbox[0].thread.workspace == TENANT


async def test_another_clouds_framework_is_the_only_issuer(start, teams, monkeypatch):
    government = "https://api.botframework.us"
    monkeypatch.setattr("tests.fakes.teams.FRAMEWORK", government)
    await start(teams, TEAMS_FRAMEWORK_URL=government)
    await teams.say("hi")
    public = teams.token(iss="https://api.botframework.com")
    assert await refusal(teams, teams.write("hi"), f"Bearer {public}") == 401


async def test_every_bad_token_is_a_401(chat, teams, inbox):
    tokens = {
        "malformed": "not.a.token",
        "not ASCII": "é.é.é",
        "expired": teams.token(exp=int(time.time()) - 600),
        "not yet valid": teams.token(nbf=int(time.time()) + 600),
        "endless": teams.token(exp=None),
        "for another bot": teams.token(aud=OTHER_TENANT),
        "for nobody": teams.token(aud=None),
        "from another issuer": teams.token(iss="https://api.botframework"),
        "for another service": teams.token(serviceurl=f"{teams.url}/other/"),
        "for no service": teams.token(serviceurl=None),
        "badly signed": teams.token(key=signing_key("another")),
        "unsigned": teams.token(algorithm="none"),
        "symmetric": teams.token(algorithm="HS256", key="k" * 32),
        "of an unknown key": teams.token(key_id="unknown"),
        "of another channel's key": teams.token(key_id="webchat"),
    }
    headers = {name: f"Bearer {token}" for name, token in tokens.items()}
    headers |= {"missing": "", "empty": "Bearer", "basic": f"Basic {teams.token()}"}
    statuses = {name: await refusal(teams, teams.write("hi"), header) for name, header in headers.items()}
    assert statuses == dict.fromkeys(headers, 401)
    assert inbox == []
    assert teams.count("GET", "/keys") == 1


async def test_another_tenant_or_channel_is_forbidden(chat, teams, inbox):
    activity = teams.write("hi")
    conversation = activity["conversation"]
    changes = [
        {"conversation": conversation | {"tenantId": OTHER_TENANT}, "channelData": {"tenant": {"id": OTHER_TENANT}}},
        {"channelData": {"tenant": {"id": OTHER_TENANT}}},
        {"conversation": {"id": conversation["id"]}, "channelData": {}},
        {"channelId": "webchat"},
    ]
    assert [await refusal(teams, activity | change) for change in changes] == [403] * 4
    assert inbox == []


@pytest.mark.parametrize("body", [[], {}, "text", {"type": "message"}, {"type": "message", "timestamp": "soon"}])
async def test_what_is_no_activity_is_a_400(chat, teams, body):
    assert await refusal(teams, body) == 400


async def test_a_new_key_is_fetched_without_holding_up_other_messages(start, teams, inbox, monkeypatch):
    monkeypatch.setattr(authentication, "_SECONDS_BETWEEN_KEY_FETCHES", 0)
    await start(teams)
    teams.keys["next"] = ["msteams"]
    slow = teams.hold("GET", "/keys")
    waiting = asyncio.create_task(teams.deliver(teams.write("first"), f"Bearer {teams.token(key_id='next')}"))
    await slow.reached.wait()
    await teams.say("second")
    slow.release.set()
    await waiting
    assert [one.text for one in inbox] == ["second", "first"]
    teams.fail("GET", "/keys", 500)
    assert await refusal(teams, teams.write("hi"), f"Bearer {teams.token(key_id='later')}") == 503


@pytest.mark.parametrize(
    "change",
    [
        {"type": "messageUpdate"},
        {"type": "conversationUpdate", "membersAdded": [{"id": "29:member"}]},
        {"type": "messageReaction"},
        {"value": {"of": "another app's card"}},
    ],
)
async def test_what_no_person_just_wrote_is_acknowledged_and_dropped(chat, teams, inbox, change):
    await teams.deliver(teams.write("hi", mention=True) | change)
    assert inbox == []


async def test_without_html_only_the_mention_is_taken_from_the_text(chat, teams, inbox):
    activity = teams.write(f"ask <@{teams.ids[MEMBER]}> if Threadsmith takes a<b", mention=True)
    await teams.deliver(activity | {"attachments": []})
    assert inbox[0].text == "ask @member if Threadsmith takes a<b"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<p><at>Bot</at>&nbsp;/create-phase my_name * 2</p>", "/create-phase my_name * 2"),
        ('<p>see <a href="https://a.example/x">this</a> <b>now</b></p>', "see [this](https://a.example/x) **now**"),
        ("<codeblock><code>if a &lt; b:<br>&nbsp; go()</code></codeblock>", "```\nif a < b:\n  go()\n```"),
        ('<p>ok <emoji alt="👍"></emoji><img alt="image" src="https://a.example/1"></p>', "ok 👍"),
        ("<ul><li>one</li><li><code>List&lt;T&gt;</code></li></ul>", "- one\n- `List<T>`"),
    ],
)
def test_html_becomes_markdown(html, markdown):
    assert to_markdown(html, ["Bot"]) == markdown


async def test_submit_presses_as_execute_does(chat, teams, inbox):
    thread = await teams.say("hi")
    id = await chat.post(inbox[0].thread, Post("Go?", buttons=(Button("Approve", "approve 1"),)), "m1")
    await teams.press(teams.posts(thread)[0], "Approve", submit=True)
    assert (inbox[1].text, inbox[1].pressed_on, inbox[1].addressed) == ("approve 1", id, True)


async def test_a_group_chat_is_one_thread(chat, teams, inbox):
    await teams.say("an idea", channel=GROUP_CHAT, mention=False)
    await teams.say("thoughts?", channel=GROUP_CHAT)
    assert inbox[0].thread == inbox[1].thread
    assert [one.addressed for one in inbox] == [False, True]
    assert [one.text for one in await chat.history(inbox[1].thread, inbox[1].id)] == ["an idea"]
    await chat.post(inbox[1].thread, Post("Some."), "m1")
    assert [post.text for post in teams.posts(GROUP_CHAT)] == ["Some."]


@pytest.mark.parametrize(("channel", "is_shared"), [(SHARED_CHANNEL, True), (MIXED_CHAT, True), (GROUP_CHAT, False)])
async def test_a_conversation_open_to_another_organisation_is_recognised(chat, teams, inbox, channel, is_shared):
    await teams.say("hi", channel=channel)
    assert await chat.identify(inbox[0]) == Speaker(MEMBER, True, in_shared_channel=is_shared)


@pytest.mark.parametrize("status", [403, 503])
async def test_history_is_refused_where_graph_will_not_tell(chat, teams, inbox, status):
    await teams.say("and this?", thread=await teams.say("root", mention=False))
    teams.fail("GET", "/v1.0/", status, times=9)
    with pytest.raises(Refused, match="Graph"):
        await chat.history(inbox[1].thread, inbox[1].id)


async def test_history_has_each_post_once_though_a_new_one_shifts_its_pages(chat, teams, inbox):
    thread = teams.write("0")["conversation"]["id"]
    for number in range(1, 40):
        teams.write(str(number), thread=thread)
    await teams.say("sum up?", thread=thread)
    second_page = teams.hold("GET", "/replies", skip=1)

    reading = asyncio.create_task(chat.history(inbox[0].thread, inbox[0].id))
    await second_page.reached.wait()
    teams.write("meanwhile", thread=thread)
    second_page.release.set()

    assert [one.text for one in await reading] == [str(number) for number in range(40)]


def test_a_deeply_nested_message_is_read_as_its_text():
    assert to_markdown("<blockquote>" * 2000 + "the oldest mail", []) == "the oldest mail"


async def test_a_busy_conversation_is_tried_again(chat, teams, inbox):
    thread = await teams.say("hi")
    teams.fail("POST", "/activities", 412)
    await chat.post(inbox[0].thread, Post("once"), "m1")
    assert len(teams.posts(thread)) == 1


async def test_a_file_in_a_channel_is_reported_with_what_works_instead(chat, teams, inbox):
    await teams.say("see", files={"notes.docx": b"words"})
    assert inbox[0].files[0].name == "notes.docx"
    with pytest.raises(Refused, match="personal chat"):
        await chat.download(inbox[0].files[0])


async def test_an_attachment_that_points_elsewhere_is_not_fetched(chat, teams, inbox):
    async with FakeService() as elsewhere:
        url = f"{elsewhere.url}/v3/attachments/1/views/original"
        attachments = [
            {"contentType": "image/*", "contentUrl": url},
            {"contentType": "image/*", "contentUrl": f"token {url}"},
            {
                "contentType": "application/vnd.microsoft.teams.file.download.info",
                "content": {"downloadUrl": f"{url}2"},
            },
        ]
        await teams.deliver(teams.write("see") | {"attachments": attachments})
        assert len(inbox[0].files) == 3
        for file in inbox[0].files:
            with pytest.raises(Refused):
                await chat.download(file)
    assert elsewhere.requests == []


async def test_a_link_opens_a_channel_thread_but_not_a_personal_chat(chat, teams, inbox):
    await teams.say("hi")
    await teams.say("hi", direct=True)
    link = f"https://teams.microsoft.com/l/message/19%3Adesign%40thread.tacv2/{inbox[0].id}?tenantId={TENANT}"
    assert [await chat.link(one.thread) for one in inbox] == [f"{link}&parentMessageId={inbox[0].id}", None]
