"""The keystone decides whether a change is verified. It takes nothing from the model but the files."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from uuid import uuid4

from core.hashing import digest
from core.markdown import code
from pipelines.runs.outcomes import Outcome
from pipelines.verification import change_policy, check_runner, comparison, protected_files, testfiles
from pipelines.verification.change import Change
from pipelines.verification.comparison import Results, Verdict
from pipelines.verification.environment import Environment
from pipelines.verification.flakiness import FlakinessDetector
from pipelines.verification.results import Baseline, CheckHistory, CheckResult, Verification
from sandbox import changes
from sandbox.dependencies import Dependencies
from sandbox.source import Source
from sandbox.workspaces import WorkspaceFactory

MAX_CANARIES = 30


async def verify(
    workspaces: WorkspaceFactory,
    environment: Environment,
    installed: Dependencies,
    change: Change,
    baseline: Baseline,
    history: CheckHistory,
) -> tuple[Verification, CheckHistory]:
    """Check the allowed work in fresh checkouts. Returns the result, and the history to give to the next call."""
    history = history.model_copy(deep=True)
    trial = _Trial(_Checks(workspaces, environment, installed, change), change, baseline, history)
    return await trial.verification(), history


async def spoils_the_checks(
    workspaces: WorkspaceFactory,
    environment: Environment,
    installed: Dependencies,
    change: Change,
    results: Results,
    records: Mapping[str, bytes | None],
) -> bool:
    """Whether the checks do worse than in `results` once these records are added to the work."""
    checks = _Checks(workspaces, environment, installed, change)
    without = comparison.by_command(results)
    now = await checks.run(changes.with_files(checks.head, records))
    return bool(comparison.failure(now, without) or comparison.fewer_tests(now, without, may_shrink=False))


class _Checks:
    """These are the environment's checks, ready to run on a change and on variants of it."""

    def __init__(
        self, workspaces: WorkspaceFactory, environment: Environment, installed: Dependencies, change: Change
    ) -> None:
        self.workspaces = workspaces
        self.environment = environment
        # Our own records are not the coder's to answer for.
        records = [path for path in change.allowed.entries if path.startswith(change_policy.RECORDS)]
        self.head = changes.with_paths_from(change.allowed, records, of=change.base)
        # What `setup` built from the old code is withheld, so that a check passes only if it builds the new.
        self.installed = replace(installed, withheld=tuple(workspaces.outdated(installed, self.head)))

    async def run(self, source: Source) -> list[CheckResult]:
        return await check_runner.run_checks(self.workspaces, source, self.installed, self.environment.checks)

    async def run_with_old_build(self, source: Source, first: int | None = None) -> list[CheckResult]:
        installed = replace(self.installed, withheld=())
        return await check_runner.run_checks(self.workspaces, source, installed, self.environment.checks[:first])


class _Trial:
    """A trial runs the checks on a change, and then the further runs that tell whether green means anything."""

    def __init__(self, checks: _Checks, change: Change, baseline: Baseline, history: CheckHistory) -> None:
        self._checks = checks
        self._change = change
        self._head = checks.head
        self._baseline = baseline.results
        self._history = history
        self._flakiness = FlakinessDetector(
            checks.workspaces, checks.environment, checks.installed, change.base, history
        )

    async def verification(self) -> Verification:
        results = await self._checks.run(self._head)
        was_red_before = None
        verdict = await self._shortfall(results)
        if verdict is None:
            weakened, rigged, was_red_before = await asyncio.gather(
                self._old_tests_on_new_code(results), self._canary(), self._new_tests_on_old_code()
            )
            verdict = weakened or rigged or comparison.without_new_failures(results, self._baseline)
        outcome, why = verdict
        return Verification(
            results=results,
            outcome=outcome,
            why=why,
            was_red_before=was_red_before,
            ran_more_tests=any((now.ran or 0) > (self._baseline[now.command].ran or 0) for now in results),
        )

    async def _shortfall(self, results: Results) -> Verdict | None:
        """Say how the results on the change itself fall short of those on the base, if they do."""
        baseline = self._baseline
        outdated = self._checks.installed.withheld
        failure = comparison.failure(results, baseline)
        if outdated and (failure or comparison.fewer_tests(results, baseline, may_shrink=False)):
            with_build = await self._checks.run_with_old_build(self._head)
            failure = comparison.failure(with_build, baseline)
            if not failure and _counts(with_build) != _counts(results):
                said = f"The checks need {', '.join(map(code, outdated[:5]))}, which `setup` built from the old code."
                return Outcome.OLD_BUILD, f"{said} Put the build step in `verify`, then retry."
        if failure:
            self._flakiness.remember(self._head, comparison.new_failures(results, baseline))
            return failure
        fewer = comparison.fewer_tests(results, baseline, may_shrink=True)
        return fewer or await self._flakiness.judge(self._head, results)

    async def _old_tests_on_new_code(self, results: Results) -> Verdict | None:
        """Require the change to do as well under the tests that it found as under its own."""
        now = comparison.by_command(results)
        held = results
        source = self._with_old_tests()
        if source and not all(each.found_no_tests for each in self._baseline.values()):
            for _ in range(2):  # a flaky test is no ground for an accusation
                held = await self._checks.run(source)
                broken = [each for each in comparison.new_failures(held, now) if each.is_red]
                if not broken:
                    break
                self._flakiness.remember(source, broken)
            else:
                said = "The tests as they were fail on the new code, and the plan does not say that they change."
                return Outcome.CHECKS_WEAKENED, f"{said}\n\n{comparison.shown(broken)}"
            flaky = await self._flakiness.judge(source, held)
            if flaky:
                return flaky
        fewer = comparison.fewer_tests(results, comparison.by_command(held), may_shrink=False)
        if fewer or self._may_have_lost_tests():
            return fewer
        could_rig = self._change.screening.could_rig_the_runner
        may_shrink = comparison.only_lost_cases(held, self._baseline) and not could_rig
        return comparison.fewer_tests(held, self._baseline, may_shrink=may_shrink)

    def _may_have_lost_tests(self) -> bool:
        """Whether the plan, or a person's commit, may have taken tests away."""
        change = self._change
        ours = {each.path for each in change.screening.changed}
        return any(
            change.plan.may_rewrite(path) or (testfiles.is_test(path) and path not in ours) for path in change.paths
        )

    async def _new_tests_on_old_code(self) -> bool | None:
        """Return whether the new tests fail on the old code, or None if there are none."""
        tests = list(filter(testfiles.is_test, self._change.paths))
        if not any(map(self._head.entry, tests)):
            return None
        if tests == self._change.paths:  # the old code is the new, on which they have just been run
            return False
        source = changes.with_paths_from(self._change.base, tests, of=self._head)
        key = digest(source.tree_id, str(self._checks.installed.entry), self._checks.environment.checks_digest)
        if key not in self._history.red_on_old_code:
            results = await self._checks.run_with_old_build(source)
            self._history.red_on_old_code[key] = bool(comparison.new_failures(results, self._baseline))
        return self._history.red_on_old_code[key]

    async def _canary(self) -> Verdict | None:
        """Add tests that must fail. Checks that notice them on the old code and not on the new have been rigged."""
        if not self._change.screening.could_rig_the_runner:
            return None
        base = self._change.base
        name = f"N{uuid4().hex}"
        paths = [path for path in base.entries if testfiles.is_test(path) and self._head.entry(path)]
        with_canaries = _with_canaries(self._head, paths, name)
        if with_canaries.commit == self._head.commit:
            return None
        blind = [at for at, result in enumerate(await self._checks.run(with_canaries)) if result.passed]
        if not blind:
            return None
        # A check may need what those before it built, but never those after it.
        on_old_code = await self._checks.run_with_old_build(_with_canaries(base, paths, name), first=blind[-1] + 1)
        for result in (on_old_code[at] for at in blind):
            if name in f"{result.output}{result.failed}":
                said = "passes on the new code even with a test added that must fail. On the old code it does not."
                return Outcome.CHECKS_WEAKENED, f"{code(result.command)} {said}"
        return None

    def _with_old_tests(self) -> Source | None:
        """Return the new code without the changes to tests, except those that the plan allows and what they need."""
        head = self._head
        theirs = self._change.without_bot_commits
        plan = self._change.plan
        tests = [change.path for change in self._change.screening.changed if testfiles.is_test(change.path)]
        allowed = [path for path in tests if plan.may_rewrite(path) or protected_files.kind_of(path, set())]
        allowed_text = "\n".join(head.text_or_empty(path) for path in allowed)

        def is_needed(path: str) -> bool:
            if not allowed or theirs.entry(path):
                return False
            runs = path.endswith(testfiles.RUN_WHEN_FOUND) or testfiles.names_in([head.text_or_empty(path)])
            return not runs or PurePosixPath(path).stem in allowed_text

        restored = [path for path in tests if path not in allowed and not is_needed(path)]
        if not restored:
            return None
        return changes.with_paths_from(head, restored, of=theirs)


def _counts(results: Results) -> list[tuple[bool, int | None]]:
    return [(result.passed, result.ran) for result in results]


def _with_canaries(source: Source, paths: list[str], name: str) -> Source:
    """Return the source with a test that must fail in each of the first files that can take one."""
    files: dict[str, bytes] = {}
    for number, path in enumerate(paths):
        text = testfiles.with_canary(path, source.text_or_empty(path), f"{name}_{number}")
        if text:
            files[path] = text
        if len(files) == MAX_CANARIES:
            break
    return changes.with_files(source, files)
