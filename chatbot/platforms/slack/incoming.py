"""This module reads Slack's payloads as neutral messages.

Nothing here calls Slack, since the acknowledgement is waiting.
"""

import re
from dataclasses import dataclass, replace

from chatbot.platforms.chat import APP, Deletion, Event, HomeOpened, Message, Thread
from chatbot.platforms.slack.api import Json
from chatbot.platforms.slack.blocks import contents_of
from chatbot.platforms.slack.mrkdwn import to_markdown

_SLACK_ITSELF = ("USLACKBOT", "USLACK")
_SHOWN = ("text", "blocks", "attachments", "files")
_WRITTEN_BY_PEOPLE = {None, "file_share", "thread_broadcast", "me_message"}
_MENTION = re.compile(r"<(?:@|!(?!date))([^<>|]+)")


@dataclass(frozen=True)
class Installation:
    """An installation is the bot in its workspace, as `auth.test` describes it."""

    team: str
    enterprise: str | None
    user: str
    name: str
    url: str

    def event(self, body: Json) -> Event | None:
        """Read an event.

        A post arrives as a message and perhaps again as a mention, under one id. The dialog merges the copies.
        """
        event = body["event"]
        if event["type"] == "app_home_opened" and event.get("tab") == "home":
            direct = Thread("slack", self.team, event["channel"], "")
            return HomeOpened(Message(direct, "home", event["user"], "", addressed=True))
        if event["type"] == "agent_session_stopped":
            thread = Thread("slack", self.team, event["channel"], event["thread_ts"])
            return Message(thread, f"{event['event_ts']}-{event['user']}", event["user"], "stop", addressed=True)
        deleted = _deleted_in(event)
        if deleted:
            root = event.get("previous_message", {}).get("thread_ts") or deleted
            return Deletion(Thread("slack", self.team, event["channel"], root), deleted)
        if event["type"] not in ("message", "app_mention"):
            return None
        is_shared = bool(body.get("is_ext_shared_channel"))
        if event.get("subtype") != "message_changed":
            message = self.post(event, event["channel"], is_shared=is_shared)
            return message and replace(message, is_update="edited" in event)
        previous = event.get("previous_message") or {}
        if all(event["message"].get(key) == previous.get(key) for key in _SHOWN):  # such as its count of replies
            return None
        message = self.post(event["message"], event["channel"], is_shared=is_shared)
        return message and replace(message, is_update=True)

    def post(self, post: Json, channel: str, *, is_shared: bool = False) -> Message | None:
        """Read a post, unless it is ours or shows nothing. Slack's own notices count as an app's."""
        author = post.get("user") or "USLACKBOT"
        if author == self.user or post.get("hidden") or post.get("subtype") == "tombstone":
            return None
        is_typed = post.get("subtype") in _WRITTEN_BY_PEOPLE and not post.get("bot_id") and author not in _SLACK_ITSELF
        text = post.get("text") or ""
        mentioned = set(_MENTION.findall(text))
        ours = rf"<@{self.user}(?:\|[^<>]*)?>"
        message = Message(
            thread=Thread("slack", self.team, channel, post.get("thread_ts") or post["ts"]),
            id=post["ts"],
            author=author,
            text=to_markdown(re.sub(rf"(?:^\s*{ours}[:,]?|{ours}) ?", "", text)),
            addressed=self.user in mentioned or channel.startswith("D"),
            mentions_others=bool(mentioned - {self.user}),
            from_outside=is_shared,
            written=float(post["ts"]),
            edited=float((post.get("edited") or {}).get("ts") or 0),
        )
        if not is_typed:
            name = post.get("username") or (post.get("bot_profile") or {}).get("name") or ""
            message = replace(message, author=APP + (post.get("bot_id") or "slack"), author_name=name, addressed=False)
        return contents_of(post, is_typed=is_typed).added_to(message)

    def shortcut(self, body: Json) -> Message:
        """Read the shortcut on a message as a command in that message's thread."""
        post = body["message"]
        channel = body["channel"]["id"]
        user = body["user"]["id"]
        return Message(
            thread=Thread("slack", self.team, channel, post.get("thread_ts") or post["ts"]),
            id=f"{body['action_ts']}-{user}",
            author=user,
            text=f"/create-phase from this message: {self.address(channel, post['ts'])}",
            addressed=True,
        )

    def address(self, channel: str, ts: str) -> str:
        address = f"{self.url.rstrip('/')}/archives/{channel}"
        if ts:
            return f"{address}/p{ts.replace('.', '')}"
        return address

    def command(self, body: Json) -> Message:
        return Message(
            thread=Thread("slack", self.team, body["channel_id"], "", route=body["response_url"]),
            id=body["trigger_id"],
            author=body["user_id"],
            text=f"{body['command']} {to_markdown(body.get('text', ''))}".strip(),
            addressed=True,
        )

    def press(self, body: Json) -> Message:
        action = body["actions"][0]
        post = body["message"]
        user = body["user"]
        return Message(
            thread=Thread("slack", self.team, body["channel"]["id"], post.get("thread_ts") or post["ts"]),
            id=f"{action['action_ts']}-{user['id']}",
            author=user["id"],
            text=action["value"],
            addressed=True,
            pressed_on=post["ts"],
        )


def _deleted_in(event: Json) -> str | None:
    """Return the id of the post that the event deletes. A root with replies is changed into a tombstone instead."""
    if event.get("subtype") == "message_changed" and event["message"].get("subtype") == "tombstone":
        return str(event["message"]["ts"])
    return event.get("deleted_ts")
