"""This module reads Teams' activities as neutral messages.

Nothing here calls Teams, since the acknowledgement is waiting.
"""

import json
import re
import time
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import StrEnum
from xml.sax.saxutils import unescape

from yarl import URL

from chatbot.platforms.chat import APP, WHOLE_CHAT, Deletion, Event, Installed, Message, Thread
from chatbot.platforms.contents import Contents
from chatbot.platforms.teams.contents import own_words, pictures_in, read_attachment, tidy
from chatbot.platforms.teams.microsoft import Json
from core.errors import Refused
from core.files import Attachment

_FILE = "application/vnd.microsoft.teams.file.download.info"
_SHAREPOINT = (".sharepoint.com", ".sharepoint.us", ".sharepoint-mil.us", ".sharepoint.cn")
UNSEEN_PICTURE = "A picture was not read: Teams did not hand it over. Paste it into a reply that mentions me."


class Access(StrEnum):
    """This says how a file can be fetched.

    It is the first word of `Attachment.url`, decided while the signed address is at hand.
    """

    WITH_TOKEN = "token"
    GRAPH = "graph"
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
    is_edit = activity["type"] == "messageUpdate" and activity.get("channelData", {}).get("eventType") == "editMessage"
    if not (is_press or is_edit or activity["type"] == "message") or sender["id"] == bot:
        return None
    value = activity.get("value") or {}
    data = value
    if is_press:
        data = value.get("action", {}).get("data") or {}
    command = data.get("command")
    if value and not isinstance(command, str):
        return None
    mentions = [entity for entity in activity.get("entities") or [] if entity["type"] == "mention"]
    ours = [_name_in(mention) for mention in mentions if mention["mentioned"]["id"] == bot]
    thread = _thread(activity, tenant)
    channel = activity.get("channelData", {}).get("channel", {})
    contents = Contents()
    message = Message(
        thread=thread,
        id=activity["id"],
        author=sender.get("aadObjectId") or sender["id"],
        text=command or _text(activity, ours, contents),
        addressed=bool(command or ours) or Route.of(thread).kind == "personal",
        mentions_others=len(mentions) > len(ours),
        pressed_on=activity.get("replyToId") if command else None,
        author_name=sender.get("name", ""),
        from_outside="shared" in (channel.get("type"), channel.get("membershipType")),
        written=time_of(activity["id"]) or _timestamp(activity),
    )
    if is_edit:
        message = replace(message, edited=_timestamp(activity) or time.time(), is_update=True)
    if sender["id"].startswith("28:") or sender.get("role") == "bot":
        message = replace(message, author=APP + sender["id"], addressed=False)
    return contents.added_to(message)


def _timestamp(activity: Json) -> float | None:
    if "timestamp" not in activity:
        return None
    return datetime.fromisoformat(activity["timestamp"]).timestamp()


def _text(activity: Json, bot_names: list[str], contents: Contents) -> str:
    """Return what the author typed, as Markdown, and gather the rest.

    `text` has lost code blocks and the addresses of links. The HTML beside it, if there is any, has them.
    """
    html = ""
    for attachment in activity.get("attachments") or []:
        file = _file(attachment, activity["serviceUrl"])
        if file:
            contents.files.append(file)
        elif attachment.get("contentType") == "text/html":
            html += attachment.get("content") or ""
        else:
            read_attachment(attachment, contents)
    if len(pictures_in(html)) > len(contents.files):
        contents.unread.append(UNSEEN_PICTURE)
    text = activity.get("text") or ""
    if html:
        text = own_words(html, bot_names, contents)
    elif "<blockquote" in text:
        text = own_words(text, bot_names, contents)
    else:
        text = re.sub(r"<at\b[^>]*>(.*?)</at>", lambda found: "" if found[1] in bot_names else f"@{found[1]}", text)
        text = tidy(unescape(re.sub(r"<quoted\b[^>]*>", "", text), {"&nbsp;": " ", "&quot;": '"'}))
    for entity in activity.get("entities") or []:
        quoted = entity.get("quotedReply") or {}
        preview = quoted.get("preview") or ""
        if not any(preview in quote for quote in contents.shared):
            contents.quote("Quoted message", preview, quoted.get("senderName"))
    return text


def _name_in(mention: Json) -> str:
    return re.sub(r"</?at\b[^>]*>", "", mention.get("text") or mention["mentioned"].get("name") or "")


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
    kind = attachment.get("contentType") or ""
    url = attachment.get("contentUrl")
    if kind == _FILE:
        url = attachment["content"]["downloadUrl"]
    if not url or (attachment.get("content") and ".card." in kind):
        return None
    address = URL(url)
    is_on_connector = address.absolute and address.origin() == URL(service_url).origin()
    is_on_sharepoint = address.scheme == "https" and (address.host or "").endswith(_SHAREPOINT)
    if kind == _FILE:
        access = Access.OPEN if is_on_sharepoint or is_on_connector else Access.NONE
    else:
        access = Access.WITH_TOKEN if is_on_connector and "/v3/attachments/" in address.path else Access.NONE
    return Attachment(attachment.get("name") or "image", f"{access} {url}")
