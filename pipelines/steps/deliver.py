"""The last two steps: conclude how the run ends, and put its work where people can review it."""

import time
from datetime import UTC, datetime

from pipelines.pipeline import EXECUTE, PUSH, RECORD, TEST, Back, Continue, End, StepResult, step
from pipelines.reporting import pull_text, run_record
from pipelines.runs import branch_sync, checking
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Ending, Outcome
from pipelines.runs.state import RunState
from sandbox import changes
from sandbox.source import Source


@step(RECORD, "delivering")
async def write_run_result(run: RunContext) -> StepResult:
    """Only here does a run get to call itself successful, and only for the very files that were checked."""
    state = run.state
    change = await checking.change_of(run)
    objection = await checking.violation(run)
    verification = await checking.current_verification(run)
    review = await checking.current_review(run)
    if state.position.ending is None:
        if run.messages:
            return Back(EXECUTE)
        if TEST not in run.pipeline.names:
            verdict = objection or (Outcome.NOT_VERIFIED, "No check was run on this change.")
        elif not (verification and verification.outcome.has_finished_change and review.accepts):
            return Back(TEST)
        else:
            verdict = objection or (verification.outcome, verification.why)
        state.position.ending = Ending(outcome=verdict[0], why=verdict[1], resume_at=EXECUTE)
    if change.screening.secrets and objection:
        return End(*objection, resume_at=EXECUTE)
    if not state.work.evidence.changed:
        return End(
            state.position.ending.outcome,
            state.position.ending.why,
            state.position.ending.resume_at,
            state.position.ending.account,
        )
    state.work.delivery.number = state.work.delivery.number or await run_record.allocate_number(run)
    state.work.delivery.recorded_at, state.work.delivery.is_public = time.time(), await run.repo.host.is_public()
    state.work.delivery.records_fail_checks &= not state.position.ending.outcome.has_finished_change
    state.work.delivery.record = await run_record.report(run, "result.md")
    if state.position.ending.outcome.has_finished_change and any((records := run_record.files(run)).values()):
        state.work.delivery.records_fail_checks = await checking.spoils_the_checks(run, records)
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
    await pull_text.open_or_update(run, commit.commit, state.position.ending.outcome)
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


async def _commit(run: RunContext, outcome: Outcome) -> Source:
    """The same state gives the same commit, so a push that was interrupted is recognised."""
    content = changes.with_files((await checking.change_of(run)).allowed, run_record.files(run))
    when = datetime.fromtimestamp(run.state.work.delivery.recorded_at, UTC)
    return changes.commit(
        content, await run.worktree.at(run.state.work.branch.tip), run_record.commit_message(run, outcome), when
    )
