"""This module writes bodies for trackers with a format of their own. Each is proved to read back, or cut to fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from core.errors import Refused
from core.markdown import code_blocks
from core.redaction import redact_all
from trackers.fitting import fitted, size
from trackers.tracker import NewTicket

TITLE_LIMIT = 255


@dataclass(frozen=True)
class RichFormat:
    service: str
    limit: int
    write: Callable[[str, str | None], Any]
    """From Markdown and a mark to what the tracker stores."""
    read: Callable[[Any], tuple[str, str | None]]
    unquotable: str
    """What a code block cannot hold in this format, in words that follow "it holds"."""

    def ticket(self, draft: NewTicket, mark: str | None) -> tuple[str, Any]:
        """Return the title and the body to send. Refuse if either would not fit, or if code would not read back."""
        title = " ".join(redact_all(draft.title).split())
        markdown = redact_all(draft.body)
        if not 0 < size(title) <= TITLE_LIMIT:
            raise Refused(
                f"{self.service} takes titles of 1 to {TITLE_LIMIT} characters, and this one has {size(title):,}."
            )
        if len(markdown) > self.limit or size(body := self.write(markdown, mark)) > self.limit:
            raise Refused(
                f"{self.service} takes {self.limit:,} characters in a description, formatting included, "
                "and this one is longer. Shorten it, or split the work."
            )
        if not _code(markdown) <= _code(self.read(body)[0]):
            raise Refused(
                f"A code block would not read back from {self.service} as written. "
                f"That happens when it holds {self.unquotable}. Change the block."
            )
        return title, body

    def comment(self, markdown: str, mark: str | None) -> Any:
        """Return the body to send. One that is too long is cut, and says so."""
        return fitted(markdown, self.limit, lambda text: self.write(text, mark))


def _code(markdown: str) -> set[str]:
    return {block.code.removesuffix("\n") for block in code_blocks(markdown) if block.code.strip()}
