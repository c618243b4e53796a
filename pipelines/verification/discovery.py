"""Finds the environment that works here: the repository's own recipe, or else the detected commands."""

import asyncio
from collections.abc import Awaitable, Callable

from core.markdown import code
from pipelines.verification.environment import Environment
from pipelines.verification.results import Baseline
from sandbox.dependencies import SetupFailed
from sandbox.needs import CheckKind

Detect = Callable[[bool], Environment]
"""It returns the environment that follows the recipe, or the one that does not."""
Attempt = Callable[[Environment], Awaitable[Baseline]]
"""It sets an environment up on the base commit, and runs its checks."""


async def discover(detect: Detect, attempt: Attempt, *, follows_recipe: bool = True) -> tuple[Environment, Baseline]:
    """Return the first environment whose tests run, red or green. If none does, the first one's failure stands."""
    first = await asyncio.to_thread(detect, follows_recipe)
    outcome = await _outcome(first, attempt)
    if first.follows_recipe and not _runs_tests(first, outcome):
        second = await asyncio.to_thread(detect, False)
        if second.checks and (second.setup, second.checks) != (first.setup, first.checks):
            other = await _outcome(second, attempt)
            if isinstance(other, Baseline) and _runs_tests(second, other):
                note = f"The detected commands stand in for the repository's own. {_cause(outcome)}"
                return second.model_copy(update={"notes": [*second.notes, note]}), other
    if isinstance(outcome, SetupFailed):
        raise outcome
    return first, outcome


async def _outcome(environment: Environment, attempt: Attempt) -> Baseline | SetupFailed:
    try:
        return await attempt(environment)
    except SetupFailed as error:
        return SetupFailed(f"{error}\n\nThe set-up followed {environment.setup_origin or 'the detected files'}.")


def _cause(outcome: Baseline | SetupFailed) -> str:
    if isinstance(outcome, SetupFailed):
        return str(outcome)
    failed = [result for result in outcome.results.values() if not result.passed]
    return "\n\n".join(f"{code(result.command)} {result}. {result.cause}" for result in failed[:1])


def _runs_tests(environment: Environment, outcome: Baseline | SetupFailed) -> bool:
    if isinstance(outcome, SetupFailed):
        return False
    tests = [command for command in environment.checks if environment.kind_of(command) is CheckKind.TEST]
    results = [outcome.results[command] for command in tests if command in outcome.results]
    if not outcome.results:  # only the set-up was tried
        return True
    started = [result for result in results if result.passed or result.ran or result.timed_out]
    return bool(started) and all(result in started or result.is_excused for result in results)
