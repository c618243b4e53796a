"""This module gathers what a post holds beside the words that its author typed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from chatbot.platforms.chat import Message
from core.files import Attachment
from core.markdown import clip, code


@dataclass
class Contents:
    shared: list[str] = field(default_factory=list)
    files: list[Attachment] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def quote(self, label: str, text: str, author: str | None = None) -> None:
        """Add a quotation under a label that says what it is."""
        if author:
            label += f" from {' '.join(author.split())}"
        if text.strip():
            self.shared.append(f"{label}:\n> " + "\n> ".join(text.strip().splitlines()))

    def miss(self, kind: str, name: str, why: str) -> None:
        self.unread.append(f"The {kind} {code(clip(name, 100))} was not read: {why.rstrip('.')}.")

    def added_to(self, message: Message) -> Message:
        return replace(
            message,
            shared=tuple(dict.fromkeys([*message.shared, *self.shared])),
            files=tuple(dict.fromkeys([*message.files, *self.files])),
            unread=tuple(dict.fromkeys([*message.unread, *self.unread])),
        )


def table(rows: Sequence[Sequence[str]]) -> str:
    """Return cells as a Markdown table, whose first row is the header."""
    if not rows:
        return ""
    width = max(map(len, rows))
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] + [""] * (width - len(row)) for row in rows]
    cells.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def lines(*texts: str | None) -> str:
    return "\n".join(text for text in texts if text and text.strip())
