"""This module reads Slack's payloads as neutral messages.

Nothing here calls Slack, since the acknowledgement is waiting.
"""

import re
from dataclasses import dataclass

from chatbot.platforms.chat import Deletion, Event, HomeOpened, Message, Thread
from chatbot.platforms.slack.api import Json
from core.files import Attachment
from core.markdown import fenced, link

FILE_BY_ID = "slack-file:"
_WRITTEN_BY_PEOPLE = {None, "file_share", "thread_broadcast", "me_message"}
_CODE = re.compile(r"\n?```\n?(.+?)\n?```\n?|(`[^`\n]+`)", re.DOTALL)
_REFERENCE = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_EMPHASIS = re.compile(r"(?<![^\s(_])([*~])([^\s*~](?:[^\n*~]*[^\s*~])?)\1(?![^\s.,;:!?)_])")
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

        A post arrives as a message and perhaps again as a mention, so only what both copies carry is used.
        """
        event = body["event"]
        if event["type"] == "app_home_opened" and event.get("tab") == "home":
            direct = Thread("slack", self.team, event["channel"], "")
            return HomeOpened(Message(direct, event["event_ts"], event["user"], "", addressed=True))
        if event["type"] == "agent_session_stopped":
            thread = Thread("slack", self.team, event["channel"], event["thread_ts"])
            return Message(thread, f"{event['event_ts']}-{event['user']}", event["user"], "stop", addressed=True)
        deleted = _deleted_in(event)
        if deleted:
            root = event.get("previous_message", {}).get("thread_ts") or deleted
            return Deletion(Thread("slack", self.team, event["channel"], root), deleted)
        if event["type"] not in ("message", "app_mention") or "edited" in event:
            return None
        return self.post(event, event["channel"], is_shared=bool(body.get("is_ext_shared_channel")))

    def post(self, post: Json, channel: str, *, is_shared: bool = False) -> Message | None:
        author = post.get("user", "USLACKBOT")
        if post.get("subtype") not in _WRITTEN_BY_PEOPLE or post.get("bot_id") or author in (self.user, "USLACKBOT"):
            return None
        text = post.get("text") or ""
        mentioned = set(_MENTION.findall(text))
        forwarded = [one["text"] for one in post.get("attachments", []) if one.get("is_share") and one.get("text")]
        quotes = ["> " + to_markdown(quote).replace("\n", "\n> ") for quote in forwarded]
        own_words = to_markdown(re.sub(rf"(?:^\s*<@{self.user}[^<>]*>[:,]?|<@{self.user}(?:\|[^<>]*)?>) ?", "", text))
        return Message(
            thread=Thread("slack", self.team, channel, post.get("thread_ts") or post["ts"]),
            id=post["ts"],
            author=author,
            text="\n\n".join([own_words, *quotes]).strip(),
            addressed=self.user in mentioned or channel.startswith("D"),
            mentions_others=bool(mentioned - {self.user}),
            files=tuple(_attachment(file) for file in post.get("files", [])),
            from_outside=is_shared,
            written=float(post["ts"]),
        )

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


def to_markdown(mrkdwn: str) -> str:
    parts = []
    at = 0
    for found in _CODE.finditer(mrkdwn):
        code = _unescaped(_REFERENCE.sub(lambda one: one[2] or one[1], found[1] or found[2]))
        if found[1]:
            code = f"\n{fenced(code)}\n"
        parts += [_prose(mrkdwn[at : found.start()]), code]
        at = found.end()
    return "".join([*parts, _prose(mrkdwn[at:])]).strip()


def _prose(mrkdwn: str) -> str:
    text = re.sub(r"(?m)^( *)[•◦▪]\ufe0e? ", r"\1- ", _EMPHASIS.sub(r"\1\1\2\1\1", mrkdwn))
    return _unescaped(_REFERENCE.sub(lambda found: _reference(found[1], found[2]), text))


def _reference(target: str, label: str | None) -> str:
    if target.startswith("!date"):
        return label or ""
    if target[0] in "@!#":
        return target[0].replace("!", "@") + (label or target[1:]).removeprefix("@")
    # Slack links whatever looks like an address, `setup.py` included, and keeps what was typed as the label.
    if not label or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
        return label or target
    return link(_unescaped(label), target)


def _unescaped(text: str) -> str:
    """Undo the only three escapes that Slack makes."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _attachment(file: Json) -> Attachment:
    """Convert a file. A file from another organisation arrives as a bare id."""
    return Attachment(file.get("name") or file["id"], file.get("url_private_download") or FILE_BY_ID + file["id"])
