"""This page shows who allowed what."""

from sqlalchemy import select

from chatbot.console.request_context import RequestContext, Values
from chatbot.dialog.proposals.model import proposal_in
from core.store.tables import ApprovalRow, ProposalRow, RunRow
from pipelines.runs.view import RunView


async def listing(context: RequestContext) -> Values:
    ours = select(ApprovalRow).where(ApprovalRow.project.in_(context.projects), context.is_ours(ApprovalRow.subject))
    log = await context.page(ours.order_by(ApprovalRow.id.desc()))

    def ids(kind: str) -> list[int]:
        return [int(row.subject.removeprefix(kind)) for row in log.rows if row.subject.startswith(kind)]

    subjects: dict[str, tuple[str, str]] = {}
    for draft in await context.reader.scalars(context.proposals.where(ProposalRow.id.in_(ids("draft:")))):
        subjects[f"draft:{draft.id}"] = proposal_in(draft).tickets[0].title, f"/threads/{draft.session}"
    for run in await context.reader.scalars(context.runs.where(RunRow.id.in_(ids("run:")))):
        subjects[f"run:{run.id}"] = RunView(run).state.ticket.title, f"/runs/{run.id}"
    return {"log": log, "subjects": subjects}
