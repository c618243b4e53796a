"""Test: the keystone's checks, then a reviewer with fresh eyes."""

import asyncio
import re
from functools import partial

from core.hashing import digest
from core.markdown import literal
from core.templates import render
from pipelines.agents import roles
from pipelines.agents.submit_tools import ReviewerTools, ReviewReport
from pipelines.pipeline import EXECUTE, TEST, Again, Back, Continue, End, StepResult, step
from pipelines.runs.context import RunContext
from pipelines.runs.events import Event, EventKind
from pipelines.runs.outcomes import Outcome
from pipelines.runs.state import FOLLOW_UP_CRITERION
from pipelines.verification import change_policy, keystone
from pipelines.verification.results import Verification
from sandbox import changes
from sandbox.source import Source


@step(TEST, "checking the change")
async def test(run: RunContext) -> StepResult:
    """Failures go back to the coder with their output, for as long as it has attempts."""
    state, verification = run.state, run.state.work.evidence.verification
    if verification is None or verification.of != change_policy.fingerprint(await run.worktree.head()):
        state.work.evidence.verification = await keystone.verify(run)
        return Again()
    if verification.outcome in (Outcome.NO_NEW_FAILURES, Outcome.STILL_RED) and not state.coding.was_reminded:
        state.coding.was_reminded = True
        state.inbox.note(
            "coder", f"{verification.why}\n\nIf the ticket is about these, make them pass. If not, say so."
        )
        return Back(EXECUTE)
    if not verification.outcome.has_finished_change:
        return _fall_short(run, verification)
    result = await _review(run)
    verification.is_accepted = result == Continue()
    return result


def _fall_short(run: RunContext, verification: Verification) -> StepResult:
    state, outcome = run.state, verification.outcome
    state.coding.attempts += 1
    state.review.findings, state.review.reviewed_digest = [], ""  # they were about an earlier diff
    if outcome is Outcome.CHECKS_WEAKENED and verification.results:
        state.work.evidence.caught = list(
            dict.fromkeys([*state.work.evidence.caught, verification.why.partition("\n")[0]])
        )
    left = run.settings.agent.budget.test_attempts - state.coding.attempts
    if outcome in (Outcome.OLD_BUILD, Outcome.NO_CHECKS):  # for the config to mend
        return End(outcome, verification.why)
    if left <= 0 or outcome is Outcome.NO_CHANGE:
        return End(outcome, verification.why, resume_at=EXECUTE)
    text = f"Attempt {state.coding.attempts} of {state.coding.attempts + left}: {outcome}.\n\n{verification.why}"
    run.effects.events.append(Event(kind=EventKind.CHECKS_FAILED, text=text))
    state.inbox.note(
        "coder", render("pipelines/agents/prompts/failed.md", outcome=outcome, why=verification.why, left=left)
    )
    state.work.evidence.verification = None
    return Back(EXECUTE)


async def _review(run: RunContext) -> StepResult:
    """An unmet criterion goes back to the coder once."""
    state, reading = run.state, await run.code_tools()
    head = (await keystone.apply_policy(run)).allowed
    subject = _subject(run, head)
    if state.review.reviewed_digest != subject or any(finding.verdict != "met" for finding in state.review.findings):
        state.review.findings, state.review.reviewed_digest = (
            [],
            "",
        )  # a review that is cut short must not leave the earlier verdicts
        task = partial(_task, run, head)
        name = f"reviewer {state.review.count} {digest(head.tree_id, subject)[:10]}"
        submit = ReviewerTools(len(_criteria(run)), is_follow_up=bool(state.requests))
        round = await roles.take_round(run, roles.REVIEWER, task, [reading, submit], name)
        if not isinstance(round.result, ReviewReport):
            return Again()
        state.review.findings = round.result.findings
        state.review.reviewed_digest, state.review.count = subject, state.review.count + 1
    unmet = [finding for finding in state.review.findings if finding.verdict == "unmet"]
    if not unmet:
        return Continue()
    why = "The reviewer found these criteria unmet:\n" + "".join(
        f"\n- {literal(state.criterion(finding.criterion))}: {literal(finding.evidence)}" for finding in unmet
    )
    if state.coding.was_sent_back:
        return End(Outcome.CRITERIA_UNMET, why, resume_at=EXECUTE)
    state.coding.was_sent_back = True
    state.inbox.note("coder", f"{why}\n\nMeet them, or say why the reviewer is wrong.")
    return Back(EXECUTE)


def _criteria(run: RunContext) -> list[str]:
    if run.state.requests:
        return [*run.plan.criteria, FOLLOW_UP_CRITERION]
    return run.plan.criteria


def _subject(run: RunContext, head: Source) -> str:
    """Return a digest of all that a review rests on: the plan, what people have said, and the files."""
    state = run.state
    files = [
        f"{path}{head.entry(path)}" for path in state.work.evidence.changed if not path.endswith(change_policy.PROSE)
    ]
    if (
        state.work.delivery.pull or not files
    ):  # before the first push, docs written for reviewed code call for no second review
        files = [change_policy.fingerprint(head)]
    return digest(state.planning.approved_digest, str(len(state.inbox.said)), *files)


async def _task(run: RunContext, head: Source) -> str:
    """A follow-up's own diff is shown too, since the whole diff hides what it took from the earlier work."""
    state, latest = run.state, ""
    room = run.settings.agent.share_of_window(0.3, 25_000) * 3
    hidden: list[str] = []
    if state.requests:
        latest, hidden = _fitting(
            await asyncio.to_thread(changes.diff, await run.worktree.at(state.work.branch.tip), head), room // 2
        )
    whole = await asyncio.to_thread(changes.diff, await run.worktree.at(state.work.branch.base), head)
    diff, more_hidden = _fitting(whole, room - len(latest))
    return render(
        "pipelines/agents/prompts/review.md",
        state=state,
        criteria=_criteria(run),
        diff=diff,
        latest=latest,
        hidden=list(dict.fromkeys([*hidden, *more_hidden])),
    )


def _fitting(diff: str, room: int) -> tuple[str, list[str]]:
    """The diffs of as many whole files as fit, and the names of the others."""
    shown, hidden = [], []
    # Smallest first, so that a lock file or a snapshot does not crowd out the code.
    for file in sorted(filter(None, re.split(r"(?m)^(?=diff --git )", diff)), key=len):
        path = file.partition("\n")[0].rpartition(" b/")[2]
        if path.startswith(change_policy.OURS):
            continue
        if len(file) <= room:
            shown.append(file)
            room -= len(file)
        else:
            hidden.append(path)
    return "".join(shown), hidden
