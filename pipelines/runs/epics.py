"""Remembers which tickets are the slices of an epic, and finds their runs."""

from collections.abc import Sequence

from sqlalchemy import func, select

from core.store.database import Transaction, lock
from core.store.tables import EpicRow, RunRow, SliceRow
from pipelines.specs import ticket_fields
from trackers.tracker import Ticket


async def register(tx: Transaction, tracker: str, parent: Ticket, slices: Sequence[Ticket]) -> EpicRow:
    """Record an epic with these slices, beside any that it is known to have."""
    await lock(tx, f"epic:{tracker} {parent.id}")
    epic = await tx.scalar(select(EpicRow).filter_by(tracker=tracker, ticket=parent.id))
    if epic is None:
        epic = EpicRow(tracker=tracker, ticket=parent.id)
        tx.add(epic)
    epic.url = parent.url
    await tx.flush()
    for ticket in slices:
        row = await tx.get(SliceRow, (tracker, ticket.id))
        if row is None:
            row = SliceRow(tracker=tracker, ticket=ticket.id)
            epic.is_ended = False
        spec = ticket_fields.readable_spec(ticket)
        row.epic = epic.id
        row.title = ticket.title
        row.url = ticket.url
        row.is_confidential = ticket.is_confidential
        row.phase = spec.phase if spec else ""
        row.requires = " ".join(spec.prerequisites if spec else ())
        tx.add(row)
    return epic


async def epic_of(reader: Transaction, tracker: str, ticket: str) -> int | None:
    """Return the id of the epic that a ticket is a slice of."""
    return await reader.scalar(select(SliceRow.epic).filter_by(tracker=tracker, ticket=ticket))


async def siblings(reader: Transaction, tracker: str, ticket: str) -> list[SliceRow]:
    """Return all the slices of the ticket's epic, or none if it has no epic."""
    epic = await epic_of(reader, tracker, ticket)
    return await slices_of(reader, epic) if epic else []


async def slices_of(reader: Transaction, epic: int) -> list[SliceRow]:
    """Return an epic's slices in the order in which they were filed."""
    query = select(SliceRow).filter_by(epic=epic).order_by(func.length(SliceRow.ticket), SliceRow.ticket)
    return list(await reader.scalars(query))


async def latest_runs(reader: Transaction, slices: Sequence[SliceRow]) -> dict[str, RunRow]:
    """Return the latest run of each of these slices that has had one, by ticket."""
    if not slices:
        return {}
    theirs = RunRow.tracker == slices[0].tracker, RunRow.ticket.in_(each.ticket for each in slices)
    latest = select(func.max(RunRow.id)).where(*theirs).group_by(RunRow.ticket)
    return {row.ticket: row for row in await reader.scalars(select(RunRow).where(RunRow.id.in_(latest)))}
