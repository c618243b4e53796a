"""This module reads what a work item holds: its text, files, links, tags and history."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote

from core.markdown import INVISIBLE
from trackers.api import at
from trackers.azure_devops import Place
from trackers.azure_devops.api import user_in
from trackers.azure_devops.process import DESCRIPTION, REPRO_STEPS, Process
from trackers.html_body import to_html, to_markdown
from trackers.issues import absent
from trackers.markdown_body import inert
from trackers.rich_body import RichFormat
from trackers.tracker import Action, Change, Comment, NewTicket, Ticket, Upload

_TEXTS = {
    DESCRIPTION: "Description",
    REPRO_STEPS: "Repro steps",
    "Microsoft.VSTS.TCM.SystemInfo": "System info",
    "Microsoft.VSTS.Common.AcceptanceCriteria": "Acceptance criteria",
}
_ITEM_URL = re.compile(r"/_apis/wit/workitems/(\d+)$", re.IGNORECASE)
_FILE_URL = re.compile(
    r"(https?://[^\s\"'<>()]{1,300})/_apis/wit/attachments/([0-9a-f-]{36})(?:\?fileName=([^\s\"'<>&)]+))?"
)
_MARK = re.compile(r"^(?:<sub>)?threadsmith:(\w+)(?:</sub>)?\s*\Z", re.MULTILINE)


def _write(markdown: str, mark: str | None) -> str:
    """Return the HTML to store.

    The mark is small print, because the service and its editor may drop comments and attributes.
    """
    page = re.sub(r"threadsmith(?=:\w+(?:</(?!code)\w+>|\s)*\Z)", rf"\g<0>{INVISIBLE}", to_html(markdown))
    if mark:
        page += f"<p><sub>threadsmith:{mark}</sub></p>"
    return page


def _read(stored: str | None, format: str | None = None) -> tuple[str, str | None]:
    """Return the Markdown and the mark in a field or a comment, which people can switch from HTML to Markdown."""
    is_markdown = (format or "").lower() == "markdown"
    stored = stored or ""
    text = html.unescape(stored).replace("\r\n", "\n") if is_markdown else to_markdown(stored)
    marked = _MARK.search(text)
    if marked:
        return (text[: marked.start()].rstrip(), marked[1])
    return (text, None)


HTML = RichFormat("Azure DevOps", 1_000_000, _write, _read, "a non-breaking space, which the editor makes a space")
COMMENT = replace(HTML, limit=150_000)


def ticket_in(item: Any, process: Process, place: Place) -> Ticket:
    fields = item["fields"]
    body, mark = _body_of(item)
    assignee = fields.get("System.AssignedTo")
    return Ticket(
        id=str(item["id"]),
        url=f"{place.project_url}/_workitems/edit/{item['id']}",
        title=fields["System.Title"],
        body=body,
        labels=tuple(tags_in(fields.get("System.Tags"))),
        is_open=process.is_open(item),
        author=user_in(fields["System.CreatedBy"]),
        updated=datetime.fromisoformat(fields["System.ChangedDate"]),
        status=fields["System.State"],
        assignees=(user_in(assignee).id,) if assignee else (),
        mark=mark,
    )


def comment_id(raw: Any) -> str:
    """Return a comment's id, which older ones have under another name."""
    return str(raw.get("id") or raw["commentId"])


def comment_in(raw: Any) -> Comment:
    body, mark = _read(raw["text"], raw.get("format"))
    return Comment(comment_id(raw), user_in(raw["createdBy"]), body, datetime.fromisoformat(raw["createdDate"]), mark)


def rewritten(item: Any, process: Process, draft: NewTicket) -> dict[str, str]:
    """Return the fields that give the item the draft's text, and keep its mark."""
    field = process.body_field(item["fields"]["System.WorkItemType"])
    mark = _body_of(item)[1]
    title, body = HTML.ticket(draft, mark)
    if str(at(item, "multilineFieldsFormat", field)).lower() == "markdown":  # a field cannot be switched back
        body = html.escape(inert(draft.body), quote=False)
        if mark:
            body += f"\n\nthreadsmith:{mark}"
    return {"System.Title": title, field: body}


def _body_of(item: Any) -> tuple[str, str | None]:
    """Return every text field that the item's form may show. They get headings when there are several."""
    formats = item.get("multilineFieldsFormat") or {}
    parts = {name: _read(item["fields"].get(field), formats.get(field)) for field, name in _TEXTS.items()}
    texts = {name: text for name, (text, _) in parts.items() if text}
    if len(texts) > 1:
        body = "\n\n".join(f"## {name}\n\n{text}" for name, text in texts.items())
    else:
        body = "".join(texts.values())
    return body, next((mark for _, mark in parts.values() if mark), None)


def files_in(item: Any, comments: list[Any], home: Place, folder: str) -> list[Upload]:
    """Return the item's files, under the API's `folder` for them.

    A pasted image is not attached; it is only in the text.
    """
    texts = [(item["fields"].get(field) or "", item["fields"]["System.CreatedBy"]) for field in _TEXTS]
    texts += [(comment["text"], comment["createdBy"]) for comment in comments]
    for link in item.get("relations") or ():
        if link["rel"] == "AttachedFile":
            texts.append((f"{link['url'].partition('?')[0]}?fileName={quote(link['attributes']['name'])}", None))
    found = {
        id: Upload(unquote(name or id), f"{folder}/{id}?download=true&api-version=7.1", author and user_in(author))
        for text, author in texts
        for place, id, name in _FILE_URL.findall(text)
        if home.holds(place)
    }
    return list(found.values())


def links_in(item: Any) -> list[tuple[str, str]]:
    relations = (link for link in item.get("relations") or () if ".Remote." not in link["rel"])
    matches = [(link["rel"], _ITEM_URL.search(link["url"])) for link in relations]
    return [(relation, found[1]) for relation, found in matches if found]


def tags_in(value: str | None) -> list[str]:
    return [tag.strip() for tag in (value or "").split(";") if tag.strip()]


def changes_in(update: Any) -> Iterator[Change]:
    fields = update.get("fields") or {}
    tags = fields.get("System.Tags", {})
    assignee = fields.get("System.AssignedTo", {}).get("newValue")
    added = [(Action.LABELLED, tag) for tag in absent(tags_in(tags.get("newValue")), tags_in(tags.get("oldValue")))]
    if assignee:
        added.append((Action.ASSIGNED, user_in(assignee).id))
    for action, value in added:
        # `revisedDate` is when the revision was replaced: the year 9999 for the latest.
        when = datetime.fromisoformat(fields["System.ChangedDate"]["newValue"])
        yield Change(f"{update['id']}:{action}:{value}", action, value, user_in(update["revisedBy"]), when)
