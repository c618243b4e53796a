"""Answers questions about branches that are built on each other, from their files and their history."""

from collections.abc import Iterable, Sequence

from sandbox import changes, merging
from sandbox.source import Source


def has_new_work(head: Source, known: Iterable[str], *, ignored: str) -> bool:
    """Return whether a commit that is in none of the `known` histories changes a file outside the `ignored` folder.

    A merge that brings in commits counts only if it adds a line that neither side had.
    """
    history = head.repository.walk(head.commit)
    for id in known:
        if id in head.repository:
            history.hide(id)
    for commit in history:
        first, *others = [Source(head.git_dir, str(id)) for id in commit.parent_ids] or [head]
        merged = [side for side in others if not changes.contains(first, side.commit)]
        for change in changes.changed(first, Source(head.git_dir, str(commit.id))):
            brought_in = {line for side in merged for line in side.text_or_empty(change.path).splitlines()}
            is_own = not merged or not brought_in.issuperset(change.added_lines)
            if is_own and not change.path.startswith(ignored):
                return True
    return False


def holds_change(source: Source, before: Source, after: Source) -> bool:
    """Return whether the source has the change from one commit to another, under whichever commits."""
    if changes.contains(source, after.commit):
        return True
    merged = merging.merge(before, after, source)
    return not merged.conflicts and merged.files.tree_id == source.tree_id


def joined(heads: Sequence[Source]) -> merging.Merged:
    """Merge several branches' files. It stops at the first that conflicts with those before it."""
    merged = merging.Merged(heads[0], [], {})
    for number, head in enumerate(heads[1:], start=1):
        ancestor = head.repository.merge_base_many([head.commit, *(each.commit for each in heads[:number])])
        merged = merging.merge(Source(head.git_dir, str(ancestor)), merged.files, head)
        if merged.conflicts:
            break
    return merged
