"""These tools let the design partner read its project's tickets."""

from agent.tools import MethodToolset, tool
from core.errors import Refused
from core.templates import wrap_untrusted
from pipelines.specs import ticket_fields
from trackers.tracker import Query, Ticket, Tracker


class TicketTools(MethodToolset):
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker

    @tool()
    async def search_tickets(self, words: str, include_closed: bool = False) -> str:
        """Find tickets that hold all of a few words."""
        found = await self._tracker.search(Query(words, only_open=not include_closed, limit=15))
        lines = (
            f"{ticket_fields.reference(each.id)} [{_state(each)}] {each.title}"
            for each in found
            if not each.is_confidential
        )
        return "\n".join(lines) or "No ticket matches."

    @tool()
    async def read_ticket(self, ticket: str | int) -> str:
        """Read a ticket and its comments."""
        found = await fit_for_chat(self._tracker, ticket)
        comments = [each for each in await self._tracker.comments(found.id) if each.mark is None]
        discussion = [wrap_untrusted(comment.body, "comment", author=comment.author.name) for comment in comments]
        about = {"id": found.id, "title": found.title, "labels": ", ".join(found.labels), "status": found.status}
        return "\n\n".join([wrap_untrusted(found.body, "ticket", **about, state=_state(found)), *discussion])


async def fit_for_chat(tracker: Tracker, written: str | int) -> Ticket:
    """Return the ticket unless it is confidential, since our token may see more than a channel's people may."""
    ticket = await ticket_fields.look_up(tracker, str(written))
    if ticket.is_confidential:
        raise Refused(f"{ticket_fields.reference(ticket.id)} is confidential, so it is not discussed in chat.")
    return ticket


def _state(ticket: Ticket) -> str:
    return "open" if ticket.is_open else "closed"
