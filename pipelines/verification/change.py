"""A change as the keystone judges it: the work, after the change policy has been applied to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.markdown import code
from pipelines.runs.outcomes import Outcome
from pipelines.runs.plan import Plan
from pipelines.verification import change_policy, check_config
from pipelines.verification.change_policy import Screening
from pipelines.verification.comparison import Verdict
from sandbox.source import Source


@dataclass(frozen=True)
class Change:
    base: Source
    """The commit that defines `setup` and the checks."""
    without_bot_commits: Source
    """The branch with only what people have done to it."""
    plan: Plan
    screening: Screening
    paths: list[str]
    """The files that a pull request of the allowed work would show."""

    @property
    def allowed(self) -> Source:
        """Return the work without the changes that may not be pushed."""
        return self.screening.allowed


def apply_policy(
    base: Source, without_bot_commits: Source, head: Source, plan: Plan, checks: Sequence[str], *, has_pull: bool
) -> Change:
    """Separate what the plan allows of the work in `head` from what it does not."""
    screening = change_policy.screen(without_bot_commits, head, plan, check_config.scripts_of(base, checks))
    paths = []
    # Once people have edited the files of a pull request of ours, those no longer count as changed by us alone.
    if screening.changed or has_pull:
        paths = [change.path for change in change_policy.real_changes(base, screening.allowed)]
    return Change(base, without_bot_commits, plan, screening, paths)


def policy_violation(change: Change, max_files: int) -> Verdict | None:
    """Say what is wrong with the change whatever the checks find, if anything is."""
    screening = change.screening
    if screening.secrets:
        files = ", ".join(map(code, screening.secrets))
        return Outcome.SECRET_FOUND, f"The change to {files} holds what looks like a secret, so nothing is pushed."
    if screening.weakening:
        lines = "".join(f"\n- {code(path)}: {why}" for path, why in screening.weakening.items())
        return Outcome.CHECKS_WEAKENED, f"These changes are not allowed:\n{lines}"
    if not change.paths:
        return Outcome.NO_CHANGE, "No file was changed."
    count = len(screening.changed)
    if count > max_files:
        return Outcome.TOO_MANY_FILES, f"{count} files were changed, and `max_files` allows {max_files}."
    return None
