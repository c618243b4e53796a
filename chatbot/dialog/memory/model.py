"""A memory is an earlier thread or a decision."""

from enum import StrEnum

from core.markdown import literal, prose
from core.store.tables import MemoryRow
from core.stored import Stored
from pipelines.project import Person

THREAD = "thread"
"""The name of the memory that stands for a whole thread. Every other memory is a decision."""


class Standing(StrEnum):
    PROPOSED = "proposed"
    KEPT = "kept"
    REPLACED = "replaced"
    DROPPED = "dropped"
    """It was never confirmed, or has been forgotten. Its row has no words, and stays so that it is not kept anew."""


class Decision(Stored):
    """Holds what was decided, why, and by whom."""

    what: str
    reasons: list[str] = []
    turned_down: list[str] = []
    agreed: list[Person] = []
    filing: str = ""
    """For a spec, who approved it and which tickets it became, in Markdown."""
    replaces: int | None = None
    replaced_by: int | None = None

    @property
    def text(self) -> str:
        """Return its words, as Markdown."""
        sections = [_one_line(self.what)]
        for heading, lines in (("Why", self.reasons), ("Turned down", self.turned_down)):
            if lines:
                sections.append(f"**{heading}**\n\n" + "\n".join(f"- {_one_line(line)}" for line in lines))
        return "\n\n".join(sections)

    @property
    def who_agreed(self) -> str:
        names = ", ".join(literal(person.name) for person in self.agreed)
        if names:
            return f"{self.filing} Agreed by {names}.".strip()
        return self.filing


def decision_in(row: MemoryRow) -> Decision:
    return Decision.model_validate_json(row.body)


def _one_line(text: str) -> str:
    """Escape words like `[note]: text` too, which a card would hide from its approver."""
    return prose(text).replace("]:", "]\\:")
