"""Makes a ticket's title, in any language, into the readable part of a branch's name."""

import unicodedata

from core.redaction import redact_all
from pipelines.specs.ticket_fields import slug

_SPELLED_OUT = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "ı": "i", "đ": "d"}
)


def branch_slug(title: str) -> str:
    """Return the title's first words. Latin letters lose their accents, and other scripts are kept."""
    text = unicodedata.normalize("NFKC", redact_all(title)).lower().translate(_SPELLED_OUT)
    kept = " "
    for character in unicodedata.normalize("NFD", text):
        is_mark = unicodedata.category(character).startswith("M")
        if character.isalnum() or character == ":" or (is_mark and not kept[-1].isascii()):
            kept += character
        elif not is_mark:
            kept += " "
    if kept.isascii():
        return slug(kept.strip())  # it knows a phase's id by its colon
    words = unicodedata.normalize("NFC", kept).replace(":", " ").split()
    return "-".join(words)[:40].rstrip("-")
