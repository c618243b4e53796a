"""This module sums up how far a pull request has got with its CI and its reviewers."""

from collections.abc import Iterable
from enum import StrEnum


class Ci(StrEnum):
    """The members are in the order in which they outweigh each other."""

    FAILED = "CI red"
    RUNNING = "CI running"
    CANCELLED = "CI cancelled"
    PASSED = "CI green"


class Verdict(StrEnum):
    """The members are in the order in which they outweigh each other."""

    CHANGES_REQUESTED = "changes requested"
    APPROVED = "approved"


_RESULTS = {
    **dict.fromkeys(("success", "succeeded", "approved", "neutral", "warning"), Ci.PASSED),
    **dict.fromkeys(("failure", "failed", "error", "rejected", "broken", "timed_out", "startup_failure"), Ci.FAILED),
    **dict.fromkeys(("cancelled", "canceled", "stale"), Ci.CANCELLED),
}
_NOT_RUN = ("skipped", "manual", "notApplicable")


def ci_of(results: Iterable[str | None]) -> Ci | None:
    """Sum up each job's latest result, in any host's words. A result that is not final counts as running."""
    found = {_RESULTS.get(result or "", Ci.RUNNING) for result in results if result not in _NOT_RUN}
    return next((each for each in Ci if each in found), None)


def verdict_of(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    """Sum up each reviewer's latest verdict."""
    found = set(verdicts)
    return next((each for each in Verdict if each in found), None)
