"""What a reviewing model found, and what its findings rest on."""

from typing import Literal

from core.hashing import digest
from core.stored import Stored
from pipelines.verification import change_policy
from pipelines.verification.change import Change

FOLLOW_UP_CRITERION = "The follow-up does what was asked of it, and removes or breaks nothing else"


class Finding(Stored):
    criterion: int
    """Its number."""
    verdict: Literal["met", "unmet", "not seen"]
    evidence: str
    """The file, and what in the diff shows it; or what is missing."""


class Review(Stored):
    """A review holds one finding for each criterion, and is valid while `review_digest` gives the same digest."""

    count: int = 0
    """How many reviews the run has finished."""
    inputs_digest: str = ""
    criteria: list[str] = []
    findings: list[Finding] = []
    defects: list[str] = []
    """What the reviewer found wrong with the change, outside the criteria."""
    summary: str = ""
    """What the whole diff does, for the pull request's description."""

    @property
    def unmet(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == "unmet"]

    @property
    def unconfirmed_follow_up(self) -> Finding | None:
        """Return the finding on the follow-up, if the reviewer did not see whether it does what was asked."""
        for finding in self.findings:
            if finding.verdict == "not seen" and self.criterion(finding.criterion) == FOLLOW_UP_CRITERION:
                return finding
        return None

    @property
    def accepts(self) -> bool:
        """Whether the reviewer has had its say, and nothing in that keeps the work from succeeding."""
        return bool(self.findings) and not self.unmet and not self.unconfirmed_follow_up

    def criterion(self, number: int) -> str:
        """Return what the finding of this number is about."""
        return self.criteria[number - 1]

    def without_findings(self) -> "Review":
        return Review(count=self.count)


def review_digest(change: Change, messages: int, *, has_pull: bool) -> str:
    """Return a digest of all that a review rests on: the plan, how much people have said, and the files."""
    head = change.allowed
    files = [f"{path}{head.entry(path)}" for path in change.paths if not path.endswith(change_policy.PROSE)]
    # Before the first push, docs that are written for reviewed code call for no second review.
    if has_pull or not files:
        files = [change_policy.fingerprint(head)]
    return digest(change.plan.fingerprint, str(messages), *files)
