"""Notices checks that give different results on the same files, so that a lucky run verifies nothing."""

from collections.abc import Sequence
from dataclasses import replace

from core.hashing import digest
from core.markdown import code
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome
from pipelines.verification import change_policy, comparison, environment
from pipelines.verification.comparison import Results, Verdict
from pipelines.verification.results import CheckResult, listed
from sandbox.dependencies import Dependencies
from sandbox.source import Source

REPEATS = 3


def remember(run: RunContext, source: Source, failed: Results) -> None:
    """Keep the checks that failed on these files, for later results to be compared with."""
    if failed:
        run.state.work.evidence.red_runs[_key(run, source)] = [
            result.model_copy(update={"output": ""}) for result in failed
        ]


async def judge(run: RunContext, source: Source, installed: Dependencies, results: Results) -> Verdict | None:
    """Say whether results that show no new failure were luck.

    They were if the same files have failed before. Once a run has seen that, other files have to pass several times
    too, since any edit would otherwise buy another throw of the dice.
    """
    state, now = run.state, comparison.by_command(results)
    failed = comparison.new_failures(state.work.evidence.red_runs.get(_key(run, source), []), now)
    if not (failed or state.work.evidence.flaky):
        return None
    suspects = {result.command for red in state.work.evidence.red_runs.values() for result in red}
    # A check may need what those before it built, but never those after it.
    count = max(
        (number for number, command in enumerate(state.work.environment.checks, 1) if command in suspects), default=0
    )
    commands = state.work.environment.checks[:count]
    with_change = await _repeated(run, source, installed, commands)
    failed += comparison.new_failures(with_change, now)
    if not failed:
        return None
    remember(run, source, list(comparison.by_command(failed).values()))
    on_base = await _repeated(
        run, await run.worktree.at(state.work.branch.base), replace(installed, withheld=()), commands
    )
    concerned = dict.fromkeys(result.command for result in failed)
    state.work.evidence.flaky = " ".join(_seen(command, failed, with_change, on_base) for command in concerned)
    return Outcome.FLAKY, f"{state.work.evidence.flaky} So the change is not verified."


def _key(run: RunContext, source: Source) -> str:
    return digest(
        change_policy.fingerprint(source),
        run.state.work.environment.conditions_digest,
        *run.state.work.environment.checks,
    )


async def _repeated(
    run: RunContext, source: Source, installed: Dependencies, commands: Sequence[str]
) -> list[CheckResult]:
    """Run the checks several times in turn, since load can itself make a test fail."""
    results: list[CheckResult] = []
    for _ in range(REPEATS):
        results += await environment.run_on(run, source, installed, commands)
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
