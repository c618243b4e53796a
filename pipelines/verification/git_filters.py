"""Says what a run did not do because git's filters, such as Git LFS, never run here."""

import re
from collections.abc import Sequence

from core.markdown import code
from sandbox import attributes
from sandbox.source import Source

NOT_STORED = "Git LFS tracks that path, and Threadsmith does not store files in Git LFS"
NOT_FILTERED = "a git filter, which may encrypt it, applies to that path, and Threadsmith runs no filter"
_ONLY_TIDIES = re.compile(r"strip|nbdev|nb-?clean|jupy|ipynb|format|whitespace|tabs")
_NAMED = 3


def withheld(head: Source, changed: Sequence[str]) -> dict[str, str]:
    """Return the changed files that must not be committed without their filter, each with the reason."""
    reasons = dict.fromkeys(attributes.needing_lfs(head, changed), NOT_STORED)
    for path, name in attributes.filters(head, filter(head.entry, changed)).items():
        if name != "lfs" and not _ONLY_TIDIES.search(name.lower()):
            reasons[path] = NOT_FILTERED
    return reasons


def not_fetched(base: Source) -> str:
    """Return a sentence about the files that the checks see as pointers, or nothing if there are none."""
    paths = attributes.in_lfs(base)
    if not paths:
        return ""
    return f"Git LFS files were not fetched, so set-up and checks saw only their pointers: {_named(paths)}."


def not_applied(allowed: Source, changed: Sequence[str], dropped: dict[str, str]) -> list[str]:
    """Return a sentence for each way in which the commit differs from one that the team's own git would make."""
    notes = []
    unstored = [path for path, why in dropped.items() if why == NOT_STORED]
    if unstored:
        notes.append(f"Threadsmith does not store files in Git LFS, so these are not committed: {_named(unstored)}.")
    unfiltered = [path for path, why in dropped.items() if why == NOT_FILTERED]
    if unfiltered:
        notes.append(f"A git filter may encrypt these, so they are not committed without it: {_named(unfiltered)}.")
    filters = attributes.filters(allowed, [path for path in changed if allowed.entry(path)])
    for name in sorted(set(filters.values()) - {"lfs"}):
        paths = [path for path in filters if filters[path] == name]
        notes.append(f"The git filter {code(name)} was not run, so these are committed as written: {_named(paths)}.")
    return notes


def _named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    return ", ".join(map(code, paths[:_NAMED])) + more
