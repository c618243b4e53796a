"""What the results of checks mean, set against other results of the same checks."""

from collections.abc import Mapping, Sequence

from core.markdown import code, fenced
from pipelines.runs.outcomes import Outcome
from pipelines.verification import unchecked
from pipelines.verification.results import CheckResult, listed

Verdict = tuple[Outcome, str]
Results = Sequence[CheckResult]
ByCommand = Mapping[str, CheckResult]


def by_command(results: Results) -> ByCommand:
    return {result.command: result for result in results}


def new_failures(results: Results, earlier: ByCommand) -> list[CheckResult]:
    def is_new(now: CheckResult, before: CheckResult) -> bool:
        if before.passed:
            return True
        if before.found_no_tests:
            return not now.found_no_tests
        has_other_names = set(now.failed) - set(before.failed) or (before.failed and not now.failed)
        has_more = now.failures > before.failures > 0
        return bool(has_other_names) or has_more or now.timed_out > before.timed_out

    return [result for result in results if not result.passed and is_new(result, earlier[result.command])]


def newly_failing_tests(results: Results, baseline: ByCommand) -> list[str]:
    return [name for now in results for name in sorted(set(now.failed) - set(baseline[now.command].failed))]


def failure(results: Results, baseline: ByCommand) -> Verdict | None:
    """Name the new failures, since the excerpt of a long output may show only old ones."""
    failed = new_failures(results, baseline)
    if not failed:
        return None
    names = newly_failing_tests(failed, baseline)
    if not names:
        return Outcome.CHECKS_FAILED, shown(failed)
    return Outcome.CHECKS_FAILED, f"{shown(failed)}\n\nNewly failing: {listed(names)}."


def fewer_tests(results: Results, earlier: ByCommand, *, may_shrink: bool) -> Verdict | None:
    """Notice tests that ran before and do not run now. Whatever the trick, they show in the runner's count."""
    for now in results:
        before = earlier[now.command]
        if before.ran and not now.ran and now.is_red:
            return Outcome.CHECKS_FAILED, f"No test got to run. {shown([now])}"
        if before.ran and (not now.ran or (now.ran < before.ran and not may_shrink)):
            said = f"{code(now.command)} ran {before.ran} of the tests that were there, and now {now.ran or 0}."
            return Outcome.CHECKS_WEAKENED, said
    return None


def only_lost_cases(results: Results, baseline: ByCommand) -> bool:
    """Whether a lower count can be that of tests which are generated from the product's own data."""
    pairs = [(now, baseline[now.command]) for now in results]
    return all(now.skipped <= before.skipped and (before.passed or before.is_excused) for now, before in pairs)


def without_new_failures(results: Results, baseline: ByCommand) -> Verdict:
    if not results:
        return Outcome.NO_CHECKS, "No check covers the files that were changed. Name one under `verify`."
    red = [result for result in results if result.is_red]
    if unchecked.shows_something(results):
        red = [result for result in red if not unchecked.is_excused_as_before(result, baseline[result.command])]
    if red:
        return _red_before_and_after(red, baseline)
    empty = [result for result in results if result.ran == 0]
    if any(not result.passed for result in empty) or (empty and not any(result.ran for result in results)):
        commands = ", ".join(code(result.command) for result in empty)
        return Outcome.NO_TESTS, f"{commands} found no tests to run, so nothing there shows that the change works."
    return Outcome.SUCCESS, ""


def _red_before_and_after(red: Results, baseline: ByCommand) -> Verdict:
    causes = [f"{code(result.command)} {result}:\n\n{result.cause}" for result in red]
    doubts = []
    for now in red:
        doubt = _doubt(now, baseline[now.command])
        if doubt:
            doubts.append(f"- {code(now.command)} {doubt}.")
    if doubts:
        said = "These were red before the change and still are. A new failure could hide behind an old one:"
        return Outcome.STILL_RED, "\n\n".join([said, "\n".join(doubts), *causes])
    said = (
        "No test fails that did not fail before, but these were red before the change and still are. "
        "What a command would do after its failing tests, such as a type check, has not run."
    )
    return Outcome.NO_NEW_FAILURES, "\n\n".join([said, *causes])


def _doubt(now: CheckResult, before: CheckResult) -> str | None:
    """Say why two red results do not show that nothing new fails, if they do not."""
    if now.timed_out:
        return "ran out of time"
    if "\n" in now.command.strip():
        return "stops at its first failing line"
    if now.failures > len(now.failed):
        return f"counts {now.failures} failing, and {len(now.failed)} could be told apart by name"
    if now.failed and (now.ran or 0) < (before.ran or 0):
        return "ran fewer tests than before"
    if not now.failed and not (now.output_digest and now.output_digest == before.output_digest):
        return "names no failing test, and its output has changed"
    return None


def shown(results: Results) -> str:
    return "\n\n".join(f"{code(result.command)} {result}:\n\n{fenced(result.output)}" for result in results)
