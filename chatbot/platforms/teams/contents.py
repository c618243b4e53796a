"""This module reads the HTML, quotations and cards of a Teams post, from the Bot Framework or from Microsoft Graph."""

import json
import re
from contextlib import suppress
from typing import Any

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from chatbot.platforms.contents import Contents, lines, table
from chatbot.platforms.teams.microsoft import Json

_MARKDOWN = MarkdownConverter(heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False)
_QUOTATIONS = "blockquote[itemtype$='/Reply'], blockquote[itemtype$='/Forward']"
_WORDS = {"title", "subtitle", "text", "value", "name", "label", "summary", "altText", "codeSnippet", "url", "uri"}
_WORDS |= {"activityTitle", "activitySubtitle", "activityText"}
_NOT_SHOWN = {"data", "fallback", "msteams", "msTeams", "refresh", "authentication", "backgroundImage", "images"}


def to_markdown(html: str, bot_names: list[str]) -> str:
    page = BeautifulSoup(html, "html.parser")
    for mention in page.select("at, [itemtype$='/Mention']"):
        mention.replace_with("" if mention.text in bot_names else f"@{mention.text}")
    for picture in page.select("img, emoji, customemoji"):
        is_emoji = "emoji" in str(picture).lower()
        picture.replace_with(str(picture.get("alt", "")) if is_emoji else "")
    for block in page.select("codeblock"):
        block.name = "pre"
    for line_break in page.select("pre br"):
        line_break.replace_with("\n")
    try:
        return tidy(_MARKDOWN.convert_soup(page))
    except RecursionError:  # a pasted email chain
        return tidy(page.get_text("\n"))


def tidy(text: str) -> str:
    return text.replace("\xa0", " ").replace("\r\n", "\n").strip()


def own_words(html: str, bot_names: list[str], contents: Contents) -> str:
    """Return what the author typed, and put what they quoted or forwarded among the contents."""
    page = BeautifulSoup(html, "html.parser")
    while quotation := page.select_one(_QUOTATIONS):
        label = "Quoted message" if str(quotation["itemtype"]).endswith("Reply") else "Forwarded message"
        contents.quote(label, to_markdown(quotation.extract().decode_contents(), []))
    return to_markdown(str(page), bot_names)


def pictures_in(html: str) -> list[str]:
    images = BeautifulSoup(html, "html.parser").select("img[src]")
    return [str(image["src"]) for image in images if "emoji" not in str(image).lower()]


def content_of(attachment: Json) -> Any:
    """Return an attachment's content, which Graph gives as JSON in a string."""
    with suppress(TypeError, ValueError):
        return json.loads(attachment.get("content"))  # type: ignore[arg-type]
    return attachment.get("content")


def read_attachment(attachment: Json, contents: Contents) -> None:
    """Read an attachment that is no file."""
    content = content_of(attachment)
    match content:
        case {"originalMessageContent": str(html)}:
            contents.quote("Forwarded message", to_markdown(html, []), name_of(content.get("originalMessageSender")))
        case {"messagePreview": str(preview)}:
            contents.quote("Quoted message", preview, name_of(content.get("messageSender")))
        case _:
            words = _words(content, contents)
            contents.quote("Card", words)
            if not words:
                name = attachment.get("name") or attachment.get("contentType") or "unknown"
                contents.miss("attachment", name, "Teams gave no text for it")


def name_of(identity: Json | None) -> str:
    who = (identity or {}).get("user") or (identity or {}).get("application") or {}
    return who.get("displayName") or ""


def _words(node: Any, contents: Contents) -> str:
    """Return the words of any kind of card, in their order."""
    match node:
        case str():
            return re.sub(r"</?at\b[^>]*>", "", node)
        case list():
            return lines(*(_words(each, contents) for each in node))
        case {"title": str(name), "value": str(value)} | {"name": str(name), "value": str(value)}:
            return f"{name}: {value}"
        case {"type": "RichTextBlock", "inlines": list(runs)}:
            return "".join(_words(run, contents) or " " for run in runs)
        case {"type": "Table", "rows": list(rows)}:
            return table([[_words(cell, contents) for cell in row.get("cells", [])] for row in rows])
        case {"type": "Image"}:
            is_icon = str(node.get("size")).lower() == "small" or str(node.get("style")).lower() == "person"
            if not is_icon:
                contents.miss("picture", node.get("altText") or "image", "only pasted pictures can be read")
            return str(node.get("altText") or "")
        case dict():
            keys = [key for key in node if key in _WORDS or not (isinstance(node[key], str) or key in _NOT_SHOWN)]
            return _words([node[key] for key in keys], contents)
    return ""
