"""A draft can carry labels and an assignee, which its tickets get once they are filed."""

from collections.abc import Sequence

from chatbot.dialog.proposals.model import Planned
from core.errors import Refused
from core.redaction import redact_all
from pipelines.project import Project
from trackers.tracker import Kind, Ticket, Tracker

_MOST_LABELS = 10
_LONGEST_LABEL = 50
_LONGEST_USER = 200


def assigned(project: Project, tickets: list[Planned], labels: Sequence[str], assignee: str) -> list[Planned]:
    """Return the tickets with these labels and this assignee. Neither may start a run that the card does not show."""
    settings = project.settings
    kinds = {planned.kind.value for planned in tickets}
    wanted = [label for label in dict.fromkeys(map(_one_line, labels)) if label and label.lower() not in kinds]
    reserved = {name.lower() for name in (Kind.PHASE, Kind.EPIC, *settings.pipeline_from_label)}
    if len(wanted) > _MOST_LABELS:
        raise Refused(f"A draft takes at most {_MOST_LABELS} labels.")
    for label in wanted:
        if "," in label or len(label) > _LONGEST_LABEL:  # some trackers split a label at a comma
            raise Refused(f"A label has at most {_LONGEST_LABEL} characters, and no comma.")
        if label.lower() in reserved:
            raise Refused(f"The label {label} decides how a ticket is run. Leave it out.")
    user = _one_line(assignee).removeprefix("@")
    if len(user) > _LONGEST_USER:
        raise Refused("The assignee is one user's name on the tracker.")
    if user and user.lower() == (settings.bot_user or "").lower():
        raise Refused(f"Assigning a ticket to {user} starts a run. People start one from the card instead.")
    return [planned.model_copy(update={"labels": wanted, "assignee": user}) for planned in tickets]


async def apply(tracker: Tracker, planned: Planned, ticket: Ticket) -> list[str]:
    """Label and assign a filed ticket, and return what the tracker refused."""
    refusals = []
    if planned.labels:
        try:
            await tracker.label(ticket.id, add=planned.labels)
        except Refused as error:
            refusals.append(f"lacks a label. {error}")
    if planned.assignee:
        try:
            await tracker.assign(ticket.id, planned.assignee)
        except Refused as error:
            refusals.append(f"is not assigned. {error}")
    return refusals


def _one_line(text: str) -> str:
    return " ".join(redact_all(text).split())
