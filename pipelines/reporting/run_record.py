"""What a run writes down about itself: its record in the repository, its commit message and its reports."""

import re
from textwrap import fill, wrap

from agent.budget import costs
from core.redaction import redact_all
from core.store.counters import next_number
from core.templates import render
from pipelines.conventions import commits
from pipelines.conventions.style import Style
from pipelines.runs import target
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome
from pipelines.specs import ticket_fields
from sandbox.source import RUN_RECORDS
from trackers.markdown_body import as_commit_text

DONE_FOLDER = ".agentsmith/phases/done"
_NUMBERED = re.compile(r"\.agentsmith/runs/r(\d{1,9})\b")


def files(run: RunContext) -> dict[str, bytes | None]:
    """Return the run's own files by path, with None for one that must not be on the branch."""
    state = run.state
    delivery = state.work.delivery
    assert state.position.ending
    if not run.settings.commit_run_records:
        return {}
    name = ticket_fields.slug(state.ticket.title)
    records: dict[str, bytes | None] = {}
    records[f"{RUN_RECORDS}r{delivery.number:02}-{name}/result.md"] = f"{delivery.record}\n".encode()
    if run.spec and state.ticket.spec:
        done = f"{DONE_FOLDER}/{run.spec.phase}-{name}.yaml"
        records[done] = None
        if state.position.ending.outcome is Outcome.SUCCESS:
            records[done] = redact_all(state.ticket.spec).encode()
    if delivery.records_fail_checks:
        return dict.fromkeys(records)
    return records


async def allocate_number(run: RunContext) -> int:
    """Return a number past all in the repository, and all given to runs whose branches are not merged yet."""
    paths = [*(await run.repo.mirror.latest()).entries, *(await run.worktree.tip()).entries]
    taken = [int(found[1]) for found in map(_NUMBERED.match, paths) if found]
    async with run.db.transaction() as tx:
        return await next_number(tx, f"runs:{run.repo.url}", past=max(taken, default=0))


async def report(run: RunContext, template: str) -> str:
    """Render one of the templates that describe the run's work, with its costs so far."""
    async with run.db.reading() as reader:
        spent = await costs(reader, run.budget_key)
    values = {"state": run.state, "plan": run.plan, "ticket": ticket_fields.reference(run.ticket), "costs": spent}
    return redact_all(render(f"pipelines/reporting/templates/{template}", **values))


def commit_message(run: RunContext, outcome: Outcome, style: Style) -> str:
    state = run.state
    title = commits.subject(run, style, is_follow_up=bool(state.work.delivery.pull))
    body = run.plan.summary
    if state.work.delivery.pull:
        remarks = [] if state.work.delivery.is_public else state.inbox.remarks[state.inbox.remarks_delivered :]
        body = "\n".join(remarks) or "More work on the same plan."
    if state.work.branch.merge.commit and len(state.inbox.remarks) == state.inbox.remarks_delivered:
        title = style.framed(f"Merge branch '{target.branch_of(run.repo, state)}'", ticket_fields.reference(run.ticket))
        conflicts = ", ".join(state.work.branch.merge.conflicts)
        body = f"Conflicts were resolved in {conflicts}." if conflicts else "There were no conflicts."
    subject, *rest = wrap(as_commit_text(title), 71) or ["Change"]
    if rest:
        subject += "…"
    # Made inert before wrapping too, which could part a closing keyword from its ticket.
    paragraphs = as_commit_text(body).split("\n")
    lines = [fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in paragraphs]
    ticket = state.ticket.url if state.ticket.url.startswith("http") else ticket_fields.reference(run.ticket)
    return as_commit_text("\n".join([subject, "", *lines, "", f"Ticket: {ticket}", f"Outcome: {outcome}"]))
