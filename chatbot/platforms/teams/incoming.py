"""This module reads Teams' activities as neutral messages.

Nothing here calls Teams, since the acknowledgement is waiting.
"""

import json
import re
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import StrEnum
from xml.sax.saxutils import unescape

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter
from yarl import URL

from chatbot.platforms.chat import WHOLE_CHAT, Deletion, Event, Installed, Message, Thread
from chatbot.platforms.teams.microsoft import Json
from core.errors import Refused
from core.files import Attachment

_FILE = "application/vnd.microsoft.teams.file.download.info"
_SHAREPOINT = (".sharepoint.com", ".sharepoint.us", ".sharepoint-mil.us", ".sharepoint.cn")
_MARKDOWN = MarkdownConverter(heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False)


class Access(StrEnum):
    """This says how a file can be fetched.

    It is the first word of `Attachment.url`, decided while the signed address is at hand.
    """

    WITH_TOKEN = "token"
    OPEN = "open"
    NONE = "none"


@dataclass(frozen=True)
class Route:
    service_url: str
    bot: str
    kind: str
    """`channel`, `groupChat` or `personal`."""
    team: str = ""

    @classmethod
    def of(cls, thread: Thread) -> "Route":
        if not thread.route:
            raise Refused("The bot can write in a Teams conversation only after a message from it. Mention it there.")
        return cls(**json.loads(thread.route))


def conversation_id(thread: Thread) -> str:
    if thread.id in ("", WHOLE_CHAT):
        return thread.channel
    return f"{thread.channel};messageid={thread.id}"


def time_of(id: str) -> float | None:
    """Return the time in a post's id. Most ids are milliseconds since the epoch, but some are opaque."""
    if not id.isdecimal():
        return None
    return int(id) / 1000


def event(activity: Json, tenant: str) -> Event | None:
    return installed(activity, tenant) or deletion(activity, tenant) or message(activity, tenant)


def installed(activity: Json, tenant: str) -> Installed | None:
    if activity["type"] != "installationUpdate" or activity.get("action") != "add":
        return None
    thread = _thread(activity, tenant)
    if thread.id != WHOLE_CHAT:
        thread = replace(thread, id="")
    return Installed(thread, activity["id"])


def deletion(activity: Json, tenant: str) -> Deletion | None:
    if activity["type"] != "messageDelete":
        return None
    return Deletion(_thread(activity, tenant), activity["id"])


def message(activity: Json, tenant: str) -> Message | None:
    sender = activity["from"]
    bot = activity["recipient"]["id"]
    is_press = activity["type"] == "invoke" and activity.get("name") == "adaptiveCard/action"
    if not (is_press or activity["type"] == "message") or sender["id"].startswith("28:") or sender.get("role") == "bot":
        return None
    value = activity.get("value") or {}
    data = value
    if is_press:
        data = value.get("action", {}).get("data") or {}
    command = data.get("command")
    if value and not isinstance(command, str):
        return None
    mentions = [entity for entity in activity.get("entities", []) if entity["type"] == "mention"]
    ours = [mention["text"] for mention in mentions if mention["mentioned"]["id"] == bot]
    thread = _thread(activity, tenant)
    channel = activity.get("channelData", {}).get("channel", {})
    return Message(
        thread=thread,
        id=activity["id"],
        author=sender.get("aadObjectId") or sender["id"],
        text=command or _text(activity, ours),
        addressed=bool(command or ours) or Route.of(thread).kind == "personal",
        mentions_others=len(mentions) > len(ours),
        files=tuple(filter(None, (_file(one, activity["serviceUrl"]) for one in activity.get("attachments", [])))),
        pressed_on=activity.get("replyToId") if command else None,
        author_name=sender.get("name", ""),
        from_outside="shared" in (channel.get("type"), channel.get("membershipType")),
        written=time_of(activity["id"]) or _timestamp(activity),
    )


def _timestamp(activity: Json) -> float | None:
    if "timestamp" not in activity:
        return None
    return datetime.fromisoformat(activity["timestamp"]).timestamp()


def to_markdown(html: str, bot_names: list[str]) -> str:
    page = BeautifulSoup(html, "html.parser")
    for mention in page.select("at, [itemtype$='/Mention']"):
        mention.replace_with("" if mention.text in bot_names else f"@{mention.text}")
    for picture in page.select("img, emoji"):
        is_emoji = "emoji" in str(picture).lower()
        picture.replace_with(str(picture.get("alt", "")) if is_emoji else "")
    for block in page.select("codeblock"):
        block.name = "pre"
    for line_break in page.select("pre br"):
        line_break.replace_with("\n")
    try:
        return _tidy(_MARKDOWN.convert_soup(page))
    except RecursionError:  # a pasted email chain
        return _tidy(page.get_text("\n"))


def _text(activity: Json, our_mentions: list[str]) -> str:
    """Return a message's Markdown.

    `text` has lost code blocks and the addresses of links. The HTML beside it, if there is any, has them.
    """
    for attachment in activity.get("attachments", []):
        if attachment["contentType"] == "text/html" and attachment.get("content"):
            return to_markdown(attachment["content"], [re.sub(r"</?at\b[^>]*>", "", one) for one in our_mentions])
    text = activity.get("text", "")
    for mention in our_mentions:
        text = text.replace(mention, "")
    return _tidy(unescape(re.sub(r"<at\b[^>]*>(.*?)</at>", r"@\1", text), {"&nbsp;": " ", "&quot;": '"'}))


def _tidy(text: str) -> str:
    return text.replace("\xa0", " ").replace("\r\n", "\n").strip()


def _thread(activity: Json, tenant: str) -> Thread:
    conversation = activity["conversation"]
    channel, _, root = conversation["id"].partition(";messageid=")
    kind = conversation.get("conversationType", "groupChat")
    team = activity.get("channelData", {}).get("team", {}).get("id", "")
    route = Route(activity["serviceUrl"], activity["recipient"]["id"], kind, team)
    id = WHOLE_CHAT
    if kind == "channel":
        id = root or activity.get("replyToId") or activity["id"]
    return Thread("teams", tenant, channel, id, json.dumps(asdict(route)))


def _file(attachment: Json, service_url: str) -> Attachment | None:
    kind = attachment["contentType"]
    url = attachment.get("contentUrl")
    if kind == _FILE:
        url = attachment["content"]["downloadUrl"]
    if not url:
        return None
    address = URL(url)
    is_on_connector = address.absolute and address.origin() == URL(service_url).origin()
    is_on_sharepoint = address.scheme == "https" and (address.host or "").endswith(_SHAREPOINT)
    if kind == _FILE:
        access = Access.OPEN if is_on_sharepoint or is_on_connector else Access.NONE
    else:
        access = Access.WITH_TOKEN if is_on_connector and "/v3/attachments/" in address.path else Access.NONE
    return Attachment(attachment.get("name") or "image", f"{access} {url}")
