"""The last two steps: conclude how the run ends, and put its work where people can review it."""

import logging
import re
import time
from dataclasses import replace
from datetime import UTC, datetime
from textwrap import fill, wrap

from agent.budget import costs
from core.errors import ThreadsmithError, Unavailable
from core.markdown import split
from core.redaction import redact_all
from core.store.counters import next_number
from core.store.dedupe import is_handled, mark_handled
from core.templates import render
from pipelines.pipeline import EXECUTE, PUSH, RECORD, TEST, Back, Continue, End, StepResult, step
from pipelines.reporting import pull_text
from pipelines.runs import branch_sync, target
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Ending, Outcome
from pipelines.runs.state import RunState
from pipelines.specs import ticket_fields
from pipelines.steps.prerequisites import DONE_FOLDER
from pipelines.verification import change_policy, keystone
from sandbox import changes
from sandbox.source import RUN_RECORDS, Source
from trackers.code_host import PullDraft
from trackers.markdown_body import as_commit_text
from trackers.writing import comment_once

_CONTINUED = "\n\n*Continued in a comment.*"
_NOT_OVERWRITTEN = "*The description is left as it is. This is the report for the latest commit.*\n\n"
log = logging.getLogger(__name__)


@step(RECORD, "delivering")
async def write_run_result(run: RunContext) -> StepResult:
    """Only here does a run get to call itself successful, and only for the very files that were checked."""
    state, screening = run.state, await keystone.apply_policy(run)
    objection = keystone.policy_violation(run, screening)
    if state.work.evidence.verification and state.work.evidence.verification.of != change_policy.fingerprint(
        await run.worktree.head()
    ):
        state.work.evidence.verification = None
    if state.position.ending is None:
        if run.messages:
            return Back(EXECUTE)
        if TEST not in run.pipeline.names:
            verdict = objection or (Outcome.NOT_VERIFIED, "No check was run on this change.")
        elif not (state.work.evidence.verification and state.work.evidence.verification.is_accepted):
            return Back(TEST)
        else:
            verdict = objection or (state.work.evidence.verification.outcome, state.work.evidence.verification.why)
        state.position.ending = Ending(outcome=verdict[0], why=verdict[1], resume_at=EXECUTE)
    if screening.secrets and objection:
        return End(*objection, resume_at=EXECUTE)
    if not state.work.evidence.changed:
        return End(
            state.position.ending.outcome,
            state.position.ending.why,
            state.position.ending.resume_at,
            state.position.ending.account,
        )
    state.work.delivery.number = state.work.delivery.number or await _number(run)
    state.work.delivery.recorded_at, state.work.delivery.is_public = time.time(), await run.repo.host.is_public()
    state.work.delivery.records_fail_checks &= not state.position.ending.outcome.has_finished_change
    state.work.delivery.record = await _report(run, "result.md")
    if state.position.ending.outcome.has_finished_change and any((records := _records(run)).values()):
        state.work.delivery.records_fail_checks = await keystone.spoils_the_checks(run, records)
    return Continue()


@step(PUSH, "delivering")
async def commit_and_pr(run: RunContext) -> StepResult:
    """Add one commit to the branch. Work that fell short is a draft that says why."""
    state, mirror = run.state, run.repo.mirror
    assert state.position.ending
    if ending := await branch_sync.withdrawn(run):
        return ending
    commit = await _commit(run, state.position.ending.outcome)
    if commit.commit not in (ours := await run.worktree.our_commits()):
        ours.append(commit.commit)  # before the push, which may arrive even if it reports a failure
    remote = mirror.tip(state.work.branch.name)
    if not (remote and changes.contains(await run.worktree.at(remote), commit.commit)):
        if (conflicts := await branch_sync.catch_up(run)) is not None:
            return _after_catching_up(state, state.position.ending, conflicts)
        await mirror.push(commit.commit, state.work.branch.name)
    await _open_or_update(run, commit, state.position.ending.outcome)
    await run.worktree.save_changes(commit, on=commit.commit)
    state.work.delivery.delivered_as, state.inbox.remarks_delivered = (
        state.position.ending.outcome,
        len(state.inbox.remarks),
    )
    return Continue()


def _after_catching_up(state: RunState, ending: Ending, conflicts: list[str]) -> Back:
    """What is pushed has changed, so what was said of it has to be earned again."""
    if not conflicts:
        state.inbox.take_notes("coder")
    if ending.outcome.has_finished_change:
        state.position.ending = None
        return Back(EXECUTE if conflicts else RECORD)
    ending.resume_at = EXECUTE if conflicts else ending.resume_at
    return Back(RECORD)


def _records(run: RunContext) -> dict[str, bytes | None]:
    """Our own files by path, with None for one that must not be on the branch."""
    state, name = run.state, ticket_fields.slug(run.state.ticket.title)
    assert state.position.ending
    if not run.settings.commit_run_records:
        return {}
    result = f"{RUN_RECORDS}r{state.work.delivery.number:02}-{name}/result.md"
    records: dict[str, bytes | None] = {result: f"{state.work.delivery.record}\n".encode()}
    if run.spec and state.ticket.spec:
        is_done = state.position.ending.outcome is Outcome.SUCCESS
        records[f"{DONE_FOLDER}/{run.spec.phase}-{name}.yaml"] = (
            redact_all(state.ticket.spec).encode() if is_done else None
        )
    return dict.fromkeys(records) if state.work.delivery.records_fail_checks else records


async def _commit(run: RunContext, outcome: Outcome) -> Source:
    """The same state gives the same commit, so a push that was interrupted is recognised."""
    content = changes.with_files((await keystone.apply_policy(run)).allowed, _records(run))
    when = datetime.fromtimestamp(run.state.work.delivery.recorded_at, UTC)
    return changes.commit(content, await run.worktree.at(run.state.work.branch.tip), _message(run, outcome), when)


def _message(run: RunContext, outcome: Outcome) -> str:
    state, title, body = run.state, run.plan.title.strip() or run.state.ticket.title, run.plan.summary
    if state.work.delivery.pull:
        title = f"Follow up: {title}"
        remarks = [] if state.work.delivery.is_public else state.inbox.remarks[state.inbox.remarks_delivered :]
        body = "\n".join(remarks) or "More work on the same plan."
    subject, *rest = wrap(as_commit_text(title), 71) or ["Change"]
    # Made inert before wrapping too, which could part a closing keyword from its ticket.
    lines = [
        fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in as_commit_text(body).split("\n")
    ]
    ticket = state.ticket.url if state.ticket.url.startswith("http") else ticket_fields.reference(run.ticket)
    trailers = f"Ticket: {ticket}", f"Outcome: {outcome}"
    return as_commit_text("\n".join([subject + "…" * bool(rest), "", *lines, "", *trailers]))


async def _open_or_update(run: RunContext, commit: Source, outcome: Outcome) -> None:
    state, host = run.state, run.repo.host
    body, *rest = _pieces(await _report(run, "pull_request.md"), host.description_limit)
    draft = PullDraft(
        state.work.branch.name,
        target.branch_of(run.repo, state),
        pull_text.title_for(state, outcome),
        body,
        is_draft=not outcome.is_successful,
    )
    pull, sent = await pull_text.publish(run, draft)
    if sent.keeps_body:
        rest = [f"{_NOT_OVERWRITTEN}{body}", *rest]
    for number, piece in enumerate(rest):
        await comment_once(run.outbox, f"{run.budget_key}:{commit.commit}:description:{number}", host, pull.id, piece)
    if not (draft.is_draft or sent.is_draft):
        await _ask_reviewers(run, pull.id)
    state.work.delivery.pull = replace(pull, head=commit.commit, is_draft=draft.is_draft)


async def _ask_reviewers(run: RunContext, pull: str) -> None:
    """When the pull request is first ready, and never again: asking anew would call back those who have reviewed."""
    asked = f"reviewers:{run.repo.url} {pull}"
    if not run.settings.reviewers or await is_handled(run.db, asked):
        return
    for reviewer in run.settings.reviewers:  # one at a time, since an objection to one would cost them all
        try:
            await run.repo.host.ask_to_review(pull, reviewer)
        except ThreadsmithError as error:
            log.warning("Could not ask %s to review pull request %s. %s", reviewer, pull, error)
            if isinstance(error, Unavailable):  # the next push asks again
                return
    async with run.db.transaction() as tx:
        await mark_handled(tx, asked)


def _pieces(description: str, limit: int) -> list[str]:
    """The description starts with its summary, so that is what stays when the rest has to be a comment."""
    if len(description) <= limit:
        return [description]
    first, *rest = split(description, limit - len(_CONTINUED))
    return [first + _CONTINUED, *split("\n\n".join(rest), 30_000)]


async def _number(run: RunContext) -> int:
    """Past every number in the repository, and every one given to a run whose branch is not merged yet."""
    paths = [*(await run.repo.mirror.latest()).entries, *(await run.worktree.at(run.state.work.branch.tip)).entries]
    taken = [int(found[1]) for path in paths if (found := re.match(r"\.agentsmith/runs/r(\d{1,9})\b", path))]
    async with run.db.transaction() as tx:
        return await next_number(tx, f"runs:{run.repo.url}", past=max(taken, default=0))


async def _report(run: RunContext, template: str) -> str:
    async with run.db.reading() as reader:
        spent = await costs(reader, run.budget_key)
    ticket = ticket_fields.reference(run.ticket)
    return redact_all(
        render(f"pipelines/reporting/templates/{template}", state=run.state, plan=run.plan, ticket=ticket, costs=spent)
    )
