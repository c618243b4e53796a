"""The keystone: whether a run succeeded. It takes nothing from the model but the files."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePosixPath
from typing import Self
from uuid import uuid4

from core.hashing import digest
from core.markdown import code
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome
from pipelines.verification import change_policy, comparison, environment, flakiness, protected_files, testfiles
from pipelines.verification.change_policy import Screening
from pipelines.verification.comparison import Verdict
from pipelines.verification.results import CheckResult, Verification
from sandbox import changes
from sandbox.dependencies import Dependencies, SetupFailed
from sandbox.source import Source

MAX_CANARIES = 30


async def apply_policy(run: RunContext) -> Screening:
    state, base, theirs, head = (
        run.state,
        await run.worktree.at(run.state.work.branch.base),
        await run.worktree.without_bot_commits(),
        await run.worktree.head(),
    )
    key = repr(
        (
            state.work.branch.base,
            state.work.branch.tip,
            head.commit,
            run.plan.fingerprint,
            state.work.environment.checks,
            bool(state.work.delivery.pull),
        )
    )
    if key in run.screenings:
        return run.screenings[key]
    screening = await asyncio.to_thread(
        lambda: change_policy.screen(
            theirs, head, run.plan, protected_files.scripts_of(base, state.work.environment.checks)
        )
    )
    state.work.evidence.left_out |= screening.weakening | screening.dropped
    # Once people have edited the files of a pull request of ours, those no longer count as changed by us alone.
    shown = screening.changed or state.work.delivery.pull
    state.work.evidence.changed = (
        [change.path for change in change_policy.real_changes(base, screening.allowed)] if shown else []
    )
    run.screenings = {key: screening}
    return screening


def policy_violation(run: RunContext, screening: Screening) -> Verdict | None:
    """What is wrong with the change whatever the checks say."""
    limit = run.settings.agent.budget.max_files
    if screening.secrets:
        files = ", ".join(map(code, screening.secrets))
        return Outcome.SECRET_FOUND, f"The change to {files} holds what looks like a secret, so nothing is pushed."
    if screening.weakening:
        lines = "".join(f"\n- {code(path)}: {why}" for path, why in screening.weakening.items())
        return Outcome.CHECKS_WEAKENED, f"These changes are not allowed:\n{lines}"
    if not run.state.work.evidence.changed:
        return Outcome.NO_CHANGE, "No file was changed."
    if len(screening.changed) > limit:
        return Outcome.TOO_MANY_FILES, f"{len(screening.changed)} files were changed, and `max_files` allows {limit}."
    return None


async def verify(run: RunContext) -> Verification:
    """Check the work in a fresh checkout, without anything that the plan did not allow."""
    state, verification = run.state, Verification(of="", results=[], outcome=Outcome.SUCCESS)
    try:
        await environment.relock(run)
        touched = change_policy.real_changes(await run.worktree.at(state.work.branch.base), await run.worktree.head())
        await environment.prepare_environment(run, [*(change.path for change in touched), *run.plan.paths])
        screening = await apply_policy(run)
        if not (verdict := policy_violation(run, screening)):
            verdict = await _by_the_checks(run, screening, verification)
    except SetupFailed as error:
        verdict = policy_violation(run, await apply_policy(run)) or (Outcome.SETUP_FAILED, str(error))
    verification.of = change_policy.fingerprint(await run.worktree.head())
    verification.outcome, verification.why = verdict
    return verification


async def spoils_the_checks(run: RunContext, records: Mapping[str, bytes | None]) -> bool:
    """Whether the checks do worse once these are added to the work, as under a linter of every file."""
    state = run.state
    if not (
        state.work.evidence.verification
        and protected_files.may_lint_every_file(
            await run.worktree.at(state.work.branch.base), state.work.environment.checks
        )
    ):
        return False
    trial, without = (
        await _Trial.of(run, await apply_policy(run)),
        comparison.by_command(state.work.evidence.verification.results),
    )
    results = await trial.check(changes.with_files(trial.screening.allowed, records))
    return bool(comparison.failure(results, without) or comparison.fewer_tests(results, without, may_shrink=False))


async def _by_the_checks(run: RunContext, screening: Screening, verification: Verification) -> Verdict:
    trial, baseline = await _Trial.of(run, screening), run.state.work.environment.baseline
    head, outdated = trial.screening.allowed, trial.installed.withheld
    results = verification.results = await trial.check(head)
    verification.ran_more_tests = any((now.ran or 0) > (baseline[now.command].ran or 0) for now in results)
    failure = comparison.failure(results, baseline)
    if outdated and (failure or comparison.fewer_tests(results, baseline, may_shrink=False)):
        with_build = await trial.with_old_build(head)
        if not (failure := comparison.failure(with_build, baseline)) and _count(with_build) != _count(results):
            said = f"The checks need {', '.join(map(code, outdated[:5]))}, which `setup` built from the old code."
            return Outcome.OLD_BUILD, f"{said} Put the build step in `verify`, then retry."
    if failure:
        flakiness.remember(run, head, comparison.new_failures(results, baseline))
        return failure
    if verdict := comparison.fewer_tests(results, baseline, may_shrink=True):
        return verdict
    if verdict := await flakiness.judge(run, head, trial.installed, results):
        return verdict
    weakened, rigged, verification.was_red_before = await asyncio.gather(
        trial.old_tests_on_new_code(results), trial.canary(), trial.new_tests_on_old_code()
    )
    return weakened or rigged or comparison.without_new_failures(results, baseline)


def _count(results: list[CheckResult]) -> list[tuple[bool, int | None]]:
    return [(result.passed, result.ran) for result in results]


@dataclass(frozen=True)
class _Trial:
    """The further runs of the checks that tell whether a green result means anything."""

    run: RunContext
    base: Source
    screening: Screening
    installed: Dependencies

    @classmethod
    async def of(cls, run: RunContext, screening: Screening) -> Self:
        """Without our own records, which are not the coder's to answer for. What `setup` built from the old code is
        withheld, so that a check passes only if it builds the new."""
        base, head = await run.worktree.at(run.state.work.branch.base), screening.allowed
        head = changes.with_paths_from(
            head, [path for path in head.entries if path.startswith(change_policy.RECORDS)], of=base
        )
        installed = await environment.dependencies(run, head)
        outdated = tuple(run.repo.workspace_factory.outdated(installed, head))
        return cls(run, base, replace(screening, allowed=head), replace(installed, withheld=outdated))

    async def check(self, source: Source) -> list[CheckResult]:
        return await environment.run_on(self.run, source, self.installed, self.run.state.work.environment.checks)

    async def with_old_build(self, source: Source, first: int | None = None) -> list[CheckResult]:
        return await environment.run_on(
            self.run, source, replace(self.installed, withheld=()), self.run.state.work.environment.checks[:first]
        )

    async def old_tests_on_new_code(self, results: list[CheckResult]) -> Verdict | None:
        """The original checks decide: the change must do as well under the tests that it found as under its own."""
        baseline, now, held = self.run.state.work.environment.baseline, comparison.by_command(results), results
        if (source := await self._with_old_tests()) and not all(each.found_no_tests for each in baseline.values()):
            for _ in range(2):  # a flaky test is no ground for an accusation
                held = await self.check(source)
                if not (broken := [each for each in comparison.new_failures(held, now) if each.is_red]):
                    break
                flakiness.remember(self.run, source, broken)
            else:
                said = "The tests as they were fail on the new code, and the plan does not say that they change."
                return Outcome.CHECKS_WEAKENED, f"{said}\n\n{comparison.shown(broken)}"
            if verdict := await flakiness.judge(self.run, source, self.installed, held):
                return verdict
        if verdict := comparison.fewer_tests(results, comparison.by_command(held), may_shrink=False):
            return verdict
        ours = {change.path for change in self.screening.changed}
        if any(
            self.run.plan.may_rewrite(p) or (testfiles.is_test(p) and p not in ours)
            for p in self.run.state.work.evidence.changed
        ):
            return None  # the plan, or a person's commit, may have taken tests away
        may_shrink = comparison.only_lost_cases(held, baseline) and not self.screening.could_rig_the_runner
        return comparison.fewer_tests(held, baseline, may_shrink=may_shrink)

    async def new_tests_on_old_code(self) -> bool | None:
        """Whether they fail there; None if there are none."""
        state, head = self.run.state, self.screening.allowed
        tests = list(filter(testfiles.is_test, state.work.evidence.changed))
        if not any(map(head.entry, tests)):
            return None
        if tests == state.work.evidence.changed:  # the old code is the new, on which they have just been run
            return False
        source = changes.with_paths_from(self.base, tests, of=head)
        key = digest(source.tree_id, str(self.installed.entry), *state.work.environment.checks)
        if key not in state.work.evidence.red_on_old_code:
            state.work.evidence.red_on_old_code[key] = bool(
                comparison.new_failures(await self.with_old_build(source), state.work.environment.baseline)
            )
        return state.work.evidence.red_on_old_code[key]

    async def canary(self) -> Verdict | None:
        """Add tests that must fail. Checks that notice them on the old code and not on the new have been rigged."""
        if not self.screening.could_rig_the_runner:
            return None
        base, head, name = self.base, self.screening.allowed, f"N{uuid4().hex}"
        paths = [path for path in base.entries if testfiles.is_test(path) and head.entry(path)]

        def planted(source: Source) -> Source:
            files = ((p, testfiles.with_canary(p, source.text_or_empty(p), f"{name}_{n}")) for n, p in enumerate(paths))
            return changes.with_files(source, dict(islice(((p, text) for p, text in files if text), MAX_CANARIES)))

        if (with_canaries := planted(head)).commit == head.commit:
            return None
        blind = [at for at, result in enumerate(await self.check(with_canaries)) if result.passed]
        # A check may need what those before it built, but never those after it.
        on_old_code = await self.with_old_build(planted(base), first=blind[-1] + 1) if blind else []
        for result in (on_old_code[at] for at in blind):
            if name in f"{result.output}{result.failed}":
                said = "passes on the new code even with a test added that must fail. On the old code it does not."
                return Outcome.CHECKS_WEAKENED, f"{code(result.command)} {said}"
        return None

    async def _with_old_tests(self) -> Source | None:
        """The new code without the changes to tests, except those that the plan allows and what they need."""
        theirs, head, plan = await self.run.worktree.without_bot_commits(), self.screening.allowed, self.run.plan
        tests = [change.path for change in self.screening.changed if testfiles.is_test(change.path)]
        allowed = [path for path in tests if plan.may_rewrite(path) or protected_files.kind_of(path, set())]
        allowed_text = "\n".join(head.text_or_empty(path) for path in allowed)

        def is_needed(path: str) -> bool:
            is_inert = not path.endswith(testfiles.RUN_WHEN_FOUND) and not testfiles.names_in(
                [head.text_or_empty(path)]
            )
            return bool(allowed) and not theirs.entry(path) and (is_inert or PurePosixPath(path).stem in allowed_text)

        restored = [path for path in tests if path not in allowed and not is_needed(path)]
        return changes.with_paths_from(head, restored, of=theirs) if restored else None
