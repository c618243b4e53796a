"""The results of checks and of a review."""

import re
from typing import Literal

from core.markdown import code, fenced
from core.stored import Stored
from pipelines.runs.outcomes import Outcome

_NO_NETWORK = re.compile(r"ENOTCACHED|ENOTFOUND|EAI_AGAIN|Could not resolve|name resolution|Network is unreachable")


def listed(names: list[str]) -> str:
    """Name the first five tests, and count the rest."""
    more = f", and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(code, names[:5])) + more


class CheckResult(Stored):
    command: str
    passed: bool
    ran: int | None
    skipped: int
    failed: list[str]
    output: str
    """An excerpt, if it did not pass."""
    timed_out: bool = False
    failures: int = 0
    """The runner's own count, which `failed` may fall short of."""
    output_digest: str = ""
    """A digest of the whole output without its durations, if the check did not pass."""
    exited_zero: bool = False

    @property
    def found_no_tests(self) -> bool:
        """Most runners then exit with an error, which is not a red test."""
        return self.ran == 0 and not self.failed and not self.failures

    @property
    def is_red(self) -> bool:
        return not self.passed and not self.found_no_tests

    @property
    def cause(self) -> str:
        """In short, what fails: the tests by name, or else the end of the output."""
        if self.failed:
            return listed(self.failed)
        tail = fenced("\n".join(self.output.split("\n")[-8:])[-800:]) if self.output else "It printed nothing."
        advice = "\n\nChecks have no network. Name one that needs none under `verify`."
        return tail + (advice if _NO_NETWORK.search(self.output) else "")

    def __str__(self) -> str:
        if self.timed_out:
            return "ran out of time (`check_timeout`)"
        if self.found_no_tests:
            return "found no tests"
        tests = f"{self.ran} test{'s' * (self.ran != 1)}" if self.ran else ""
        if self.passed:
            return f"passed ({tests})" if tests else "passed"
        count = self.failures or len(self.failed)
        verdict = f"failed ({count} of {tests})" if count and tests else "failed"
        if self.exited_zero:
            return f"{verdict} by the runner's own report, although it exited with 0"
        return verdict


class Verification(Stored):
    of: str
    """The fingerprint of the files that were checked."""
    results: list[CheckResult]
    outcome: Outcome
    why: str = ""
    was_red_before: bool | None = None
    """Whether the new tests fail on the old code. None if there are no new tests."""
    ran_more_tests: bool = True
    """Than on the base. If not, nothing shows that the checks reach the new tests."""
    is_accepted: bool = False
    """The reviewer has had its say, and found nothing unmet."""


class Finding(Stored):
    criterion: int
    """Its number."""
    verdict: Literal["met", "unmet", "not seen"]
    evidence: str
    """The file, and what in the diff shows it; or what is missing."""
