"""Takes what a person has deleted out of a stored conversation, including the entries that were compacted away."""

import re
from collections.abc import Collection
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import select

from agent.messages import Entry, Image, Part, Text, Thinking
from core.markdown import clip, code
from core.redaction import redact
from core.store.database import Transaction
from core.store.tables import EntryRow
from core.templates import wrap_untrusted

ERASED = "[This message was deleted.]"
_ENTRY = TypeAdapter(Entry)
_NOTES = re.compile(r"\A([^<\n]*\n\n)<notes>\n.*?\n</notes>", re.DOTALL)
_COMPARED_CHARACTERS = 1000  # a long message may have been cut for the model
_MOST_NOTES_CHARACTERS = 30_000


async def erase(tx: Transaction, conversation: str, texts: Collection[str], files: Collection[str]) -> None:
    """Erase the messages with these texts, the attachments with these names, and what was derived from them unseen.

    That is thinking, which is also bound to the history as it was, and summaries, which give way to the words that
    remain.
    """
    rows = list(await tx.scalars(select(EntryRow).filter_by(conversation=conversation).order_by(EntryRow.number)))
    openings = {_opening(redact(wrap_untrusted(text, "message"))) for text in texts}
    titles = tuple(f"Attachment {code(clip(name, 100))}" for name in files)
    remaining: dict[str, None] = {}
    has_erased = False
    for row in rows:
        before = _ENTRY.validate_json(row.body)
        entry = _without(before, openings, titles)
        has_erased |= entry != before
        is_recap = entry.role == "user" and bool(_NOTES.match(entry.text))
        if has_erased:
            if is_recap:
                entry = _with_notes(entry, "\n\n".join(remaining))
            parts = tuple(part for part in entry.parts if not isinstance(part, Thinking))
            row.body = _ENTRY.dump_json(replace(entry, parts=parts)).decode()
        if entry.text and not is_recap:
            remaining[f"[{entry.role}] {entry.text}"] = None


def _opening(message: str) -> str:
    """Return the start of an enclosed message, without the tag that names its author."""
    return message.partition("\n")[2][:_COMPARED_CHARACTERS]


def _without(entry: Entry, openings: Collection[str], titles: tuple[str, ...]) -> Entry:
    if entry.role != "user":
        return entry
    parts: list[Part] = []
    is_erasing = False
    for part in entry.parts:
        if isinstance(part, Image) and is_erasing:  # an image follows its title
            continue
        text = part.text if isinstance(part, Text) else ""
        is_erasing = text.startswith(titles) or (text.startswith("<message") and _opening(text) in openings)
        parts.append(Text(ERASED) if is_erasing else part)
    return replace(entry, parts=tuple(parts))


def _with_notes(recap: Entry, words: str) -> Entry:
    notes = wrap_untrusted(words[-_MOST_NOTES_CHARACTERS:], "notes")
    return replace(recap, parts=(Text(_NOTES.sub(lambda found: found[1] + notes, recap.text)),))
