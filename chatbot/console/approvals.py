"""This page shows who allowed what."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import select

from chatbot.console.rendering import day
from chatbot.console.request_context import RequestContext, Values
from chatbot.console.search import Word, matching
from chatbot.dialog.proposals.model import keys_of, proposal_in
from core.store.people import names_of
from core.store.tables import ApprovalRow, ExperimentRow, MessageRow, OutboxRow, ProposalRow, RunRow
from pipelines.runs.view import RunView
from pipelines.specs.ticket_fields import reference


@dataclass(frozen=True)
class Subject:
    """This is what an approval was for, as people know it."""

    name: str
    title: str = ""
    address: str = ""


async def listing(context: RequestContext) -> Values:
    ours = select(ApprovalRow).where(ApprovalRow.project.in_(context.projects), context.is_ours(ApprovalRow.subject))
    log = await context.page(ours.where(matching(context, Word.in_approval)).order_by(ApprovalRow.id.desc()))
    return {
        "log": log,
        "subjects": await _subjects(context, [row.subject for row in log.rows]),
        "names": await names_of(context.reader, [row.person for row in log.rows]),
    }


async def _subjects(context: RequestContext, keys: list[str]) -> dict[str, Subject]:
    def ids(kind: str) -> list[int]:
        return [int(key.removeprefix(kind)) for key in keys if key.startswith(kind)]

    reader = context.reader
    subjects = {key: Subject("something in a deleted thread") for key in keys}
    for key in keys:
        if key.startswith("day:"):
            subjects[key] = Subject(f"{day(date.fromisoformat(key.rpartition(':')[2]))} (UTC)")
    writes = select(OutboxRow).where(OutboxRow.key.in_(f"{keys_of(id)}0" for id in ids("draft:")))
    filed = {write.key: write.result for write in await reader.scalars(writes)}
    for draft in await reader.scalars(context.proposals.where(ProposalRow.id.in_(ids("draft:")))):
        proposal = proposal_in(draft)
        ticket = proposal.revises.ticket if proposal.revises else filed.get(f"{keys_of(draft.id)}0")
        name = f"the draft of {reference(ticket)}" if ticket else "a draft"
        subjects[f"draft:{draft.id}"] = Subject(name, proposal.tickets[0].title, f"/threads/{draft.session}")
    for run in await reader.scalars(context.runs.where(RunRow.id.in_(ids("run:")))):
        subjects[f"run:{run.id}"] = Subject(reference(run.ticket), RunView(run).state.ticket.title, f"/runs/{run.id}")
    for message in await reader.scalars(select(MessageRow).where(MessageRow.id.in_(ids("turn:")))):
        subjects[f"turn:{message.id}"] = Subject("an answer in a thread", address=f"/threads/{message.session}")
    for row in await reader.scalars(select(ExperimentRow).where(ExperimentRow.id.in_(ids("experiment:")))):
        subjects[f"experiment:{row.id}"] = Subject(f"experiment {row.id}", address=f"/threads/{row.session}")
    return subjects
