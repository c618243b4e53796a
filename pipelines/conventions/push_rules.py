"""Says which of a host's rules has refused a push, and which setting meets it."""

import re

from core.markdown import fenced

_REFUSED = re.compile(r"\[remote rejected\]")
# These are not rules: the branch moved during the push, or the host failed.
_MISHAP = re.compile(r"cannot lock ref|failed to update ref|incorrect old value|unpacker error|TF401028|Server Error")
_RULES = (
    (
        r"signed-off-by|sign-?off|\bDCO\b",
        "that commits are signed off",
        "Set `commits.sign_off: true`.",
    ),
    (
        r"signatures?\b|\bunsigned|(be|not) signed(?![- ]off)|unverified commit",
        "that commits are signed",
        "Set `commits.signing_key` to a key that the host knows for the commits' author.",
    ),
    (
        r"\bauthor\b|\bcommitter\b|e-?mail|user ?name|not a member of team|your own commits",
        "on who may be a commit's author",
        "Set `commits.author` to a `Name <address>` that it accepts.",
    ),
    (
        r"commit message|commit subject",
        "on commit messages",
        'Set `commits.subject` to a pattern that it accepts, such as `"{ticket}: {subject}"`.',
    ),
    (
        r"branch name|creations being restricted|protected (branch|ref)|CreateBranch|TF402455",
        "on which branches may be pushed",
        "Set `branch_prefix` to one that it accepts, or let the token's account push to this branch.",
    ),
    (
        r"workflows?\W+(scope|permission)",
        "on who may change CI workflows",
        "Give the token the permission for workflows.",
    ),
    (
        r"\.agentsmith/",
        "on file paths",
        "Set `commit_run_records: false`.",
    ),
)
_UNKNOWN = "No setting is known to meet it. Have the rule changed, or say what to change in the work."


def explain(complaint: str, branch: str, url: str) -> str | None:
    """Return the message for people, or None if git's complaint is not about a rule."""
    if not _REFUSED.search(complaint) or _MISHAP.search(complaint):
        return None
    words = complaint.replace(branch, "").replace(url, "")  # a ticket's title may well hold the word "author"
    advice = [
        f"- It has a rule {rule}. {fix}" for pattern, rule, fix in _RULES if re.search(pattern, words, re.IGNORECASE)
    ]
    return "\n\n".join(
        [
            "The host refused the push because of one of its rules. The work is kept.",
            "\n".join(advice) or _UNKNOWN,
            fenced(complaint),
            "A running server reads a changed setting once it is restarted.",
        ]
    )
