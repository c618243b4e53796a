"""Notices checks that give different results on the same files, so that a lucky run verifies nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.hashing import digest
from core.markdown import code
from pipelines.runs.outcomes import Outcome
from pipelines.verification import change_policy, check_runner, comparison
from pipelines.verification.comparison import Results, Verdict
from pipelines.verification.environment import Environment
from pipelines.verification.results import CheckHistory, CheckResult, listed
from sandbox.dependencies import Dependencies
from sandbox.source import Source
from sandbox.workspaces import WorkspaceFactory

REPEATS = 3


@dataclass(frozen=True)
class FlakinessDetector:
    """The detector compares results with those in its history, and adds to that history."""

    workspaces: WorkspaceFactory
    environment: Environment
    installed: Dependencies
    base: Source
    history: CheckHistory

    def remember(self, source: Source, failed: Results) -> None:
        """Keep the checks that failed on these files, for later results to be compared with."""
        if failed:
            self.history.red_runs[self._key(source)] = [result.model_copy(update={"output": ""}) for result in failed]

    async def judge(self, source: Source, results: Results) -> Verdict | None:
        """Say whether results that show no new failure were luck.

        They were if the same files have failed before. Once that has been seen, other files have to pass several times
        too, since any edit would otherwise buy another throw of the dice.
        """
        history = self.history
        now = comparison.by_command(results)
        failed = comparison.new_failures(history.red_runs.get(self._key(source), []), now)
        if not (failed or history.flaky):
            return None
        commands = self._checks_to_repeat()
        with_change = await self._repeated(source, self.installed, commands)
        failed += comparison.new_failures(with_change, now)
        if not failed:
            return None
        self.remember(source, list(comparison.by_command(failed).values()))
        on_base = await self._repeated(self.base, replace(self.installed, withheld=()), commands)
        concerned = dict.fromkeys(result.command for result in failed)
        history.flaky = " ".join(_seen(command, failed, with_change, on_base) for command in concerned)
        return Outcome.FLAKY, f"{history.flaky} So the change is not verified."

    def _key(self, source: Source) -> str:
        return digest(change_policy.fingerprint(source), self.environment.checks_digest)

    def _checks_to_repeat(self) -> list[str]:
        """Return the checks up to the last that has been red, which may need what those before it built."""
        suspects = {result.command for red in self.history.red_runs.values() for result in red}
        checks = self.environment.checks
        count = max((number for number, command in enumerate(checks, 1) if command in suspects), default=0)
        return checks[:count]

    async def _repeated(self, source: Source, installed: Dependencies, commands: Sequence[str]) -> list[CheckResult]:
        """Run the checks several times in turn, since load can itself make a test fail."""
        results: list[CheckResult] = []
        for _ in range(REPEATS):
            results += await check_runner.run_checks(self.workspaces, source, installed, commands)
        return results


def _seen(command: str, failed: Results, with_change: Results, on_base: Results) -> str:
    """Describe how one check fared. Only the unsteady tests count, as others may be red every time."""
    names = {name for result in failed if result.command == command for name in result.failed}
    repeats = [result for result in with_change if result.command == command]
    unsteady = {name for name in names if not all(name in result.failed for result in repeats)} or names

    def failures(results: Results) -> int:
        red = [result for result in results if result.command == command and result.is_red]
        return sum(not unsteady or not unsteady.isdisjoint(result.failed) for result in red)

    tests = f", in {listed(sorted(unsteady))}" if unsteady else ""
    return (
        f"{code(command)} both failed and passed on the same files{tests}. Run again, it failed "
        f"{failures(with_change)} of {REPEATS} times with the change "
        f"and {failures(on_base)} of {REPEATS} times on the base."
    )
