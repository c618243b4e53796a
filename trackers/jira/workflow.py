"""This module chooses the step of a Jira workflow that says the work is done.

"Cancelled" and "Won't Do" are in the same category as "Done", so only names tell them apart. Where the names do not
settle it, nothing is chosen.
"""

import re
from typing import Any

from core.errors import Refused
from trackers.api import at
from trackers.tracker import Ticket

_DONE_STATUSES = ("done", "resolved", "fixed", "completed", "closed")  # the clearest comes first
_DONE_RESOLUTIONS = ("done", "fixed", "resolved", "completed")
_FINISHES = re.compile(r"(?:mark as )?(?:done|resolved?|fixed|completed?|closed?|finish)(?: (?:this )?issue)?", re.I)
_ABANDONS = re.compile(r"cancel|won.?t|not |cannot|reject|declin|duplicate|abandon|obsolete|invalid|withdr", re.I)


def closing_step(ticket: Ticket, offered: list[Any], done_status: str | None) -> Any:
    """Return the step named `done_status`, or else the one that leads to it or to a status with a usual name."""
    steps = [step for step in offered if not _ABANDONS.search(step["name"])]
    if done_status:
        fitting = _named(offered, done_status) or _leading_to(steps, done_status)
    else:
        steps = [step for step in steps if step["to"]["statusCategory"]["key"] == "done"]
        fitting = next(filter(None, (_leading_to(steps, name) for name in _DONE_STATUSES)), [])
    if len(fitting) > 1:
        fitting = [step for step in fitting if _FINISHES.fullmatch(step["name"])]
    if len(fitting) == 1:
        return fitting[0]
    goal = repr(done_status) if done_status else "a status that means the work is done"
    choices = ", ".join(f"{step['to']['name']!r} (by the step {step['name']!r})" for step in offered)
    raise Refused(
        f"Jira's workflow has no one clear step from {ticket.status!r} to {goal} for {ticket.id}. "
        f"It offers: {choices or 'none to this user'}. Set the project's `done_status` to the status or the step."
    )


def required_fields(step: Any) -> dict[str, Any]:
    """Return the resolution, if the step asks for one.

    It is the one with the name of its status, or with a usual name.
    """
    if not at(step, "fields", "resolution", "required"):
        return {}
    allowed = step["fields"]["resolution"]["allowedValues"]
    for name in (step["to"]["name"], *_DONE_RESOLUTIONS):
        found = _named(allowed, name)
        if found:
            return {"resolution": {"id": found[0]["id"]}}
    raise Refused(
        f"Jira's step {step['name']!r} needs a resolution, and none of these is known to mean that the work is done: "
        f"{', '.join(each['name'] for each in allowed)}. Move the ticket by hand."
    )


def _named(choices: list[Any], name: str) -> list[Any]:
    return [each for each in choices if each["name"].lower() == name.lower()]


def _leading_to(steps: list[Any], status: str) -> list[Any]:
    return [step for step in steps if step["to"]["name"].lower() == status.lower()]
