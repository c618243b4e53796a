"""These pages show the epics that were filed from a thread, each as a graph of its slices."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Select, func, select

from chatbot.console.request_context import RequestContext, Values
from chatbot.console.runs import ShownRun, shown
from chatbot.dialog.proposals.model import Planned, Status, keys_of, proposal_in
from core.store.tables import OutboxRow, ProposalRow, RunRow
from trackers.tracker import Kind


@dataclass(frozen=True)
class Slice:
    planned: Planned
    ticket: str | None
    run: ShownRun | None
    """The latest."""
    wave: int
    """The length of its longest chain of prerequisites."""
    place: int
    """Among the slices of its wave."""

    @property
    def standing(self) -> tuple[str, str]:
        if self.run:
            return self.run.standing
        if self.ticket:
            return "not started", "quiet"
        return "not filed", "quiet"


async def listing(context: RequestContext) -> Values:
    page = await context.page(_approved(context).order_by(ProposalRow.id.desc()))
    return {"page": page, "epics": await _epics(context, list(page.rows))}


async def detail(context: RequestContext) -> Values:
    return (await _epics(context, [await context.named(_approved(context))]))[0]


def _approved(context: RequestContext) -> Select[ProposalRow]:
    is_epic = ProposalRow.body.contains(f'"kind":"{Kind.EPIC}"')  # in anyone's words, JSON would escape the quotes
    return context.proposals.where(ProposalRow.status.in_((Status.FILING, Status.FAILED, Status.FILED)), is_epic)


async def _epics(context: RequestContext, rows: list[ProposalRow]) -> list[Values]:
    proposals = {row.id: proposal_in(row) for row in rows}
    keys = {id: [f"{keys_of(id)}{n}" for n in range(len(each.tickets))] for id, each in proposals.items()}
    writes = select(OutboxRow).where(OutboxRow.key.in_(key for each in keys.values() for key in each))
    filed = {write.key: write.result for write in await context.reader.scalars(writes)}
    latest = context.runs.with_only_columns(func.max(RunRow.id)).where(RunRow.ticket.in_(filed.values()))
    found = select(RunRow).where(RunRow.id.in_(latest.group_by(RunRow.tracker, RunRow.ticket)))
    runs = await shown(context, list(await context.reader.scalars(found)))
    run_of: dict[tuple[str, str | None], ShownRun] = {(run.row.tracker, run.row.ticket): run for run in runs}
    epics: list[Values] = []
    for row in rows:
        proposal = proposals[row.id]
        (parent, *tickets) = map(filed.get, keys[row.id])
        slices: dict[str | None, Slice] = {}
        taken: Counter[int] = Counter()
        for planned, ticket in zip(proposal.tickets[1:], tickets, strict=True):
            wave = max((slices[phase].wave + 1 for phase in planned.after), default=0)
            slices[planned.phase] = Slice(planned, ticket, run_of.get((proposal.tracker, ticket)), wave, taken[wave])
            taken[wave] += 1
        epics.append({"row": row, "proposal": proposal, "ticket": parent, "slices": slices, "waves": taken})
    return epics
