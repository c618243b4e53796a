"""Gives a review comment its surroundings: the part of the diff that it is on, and its thread so far."""

import re
from collections.abc import Sequence
from contextlib import suppress

from core.errors import NotFound
from core.markdown import clip, clip_middle
from core.templates import wrap_untrusted
from pipelines.project import Repo
from sandbox import changes
from sandbox.source import Source
from trackers.tracker import Comment

_LINES_AROUND = 15
_HUNK_START = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


async def surroundings(repo: Repo, base: str, head: str, comment: Comment, comments: Sequence[Comment]) -> str:
    """Return what the coder needs beside a comment in a thread. `base` and `head` are the pull request's commits."""
    parts = [f'That is in a review thread. Answer it with answer_review(thread="{comment.thread}").']
    hunk = "\n".join(comment.hunk.splitlines()[-2 * _LINES_AROUND :])  # a host's hunk ends at the comment's line
    if comment.place and not hunk:
        with suppress(NotFound):  # the branch was rewritten since
            hunk = hunk_at(await repo.mirror.having(base), await repo.mirror.having(head), comment.place)
    if hunk:
        parts.append(wrap_untrusted(clip(hunk, 4000), "diff"))
    earlier = [each for each in comments[: comments.index(comment)] if each.thread == comment.thread]
    if earlier:
        said = "\n\n".join(f"{'You' if each.mark else each.author.id}: {each.body}" for each in earlier)
        parts.append(wrap_untrusted(clip_middle(said, 6000), "earlier_in_the_thread"))
    return "\n".join(parts)


def hunk_at(base: Source, head: Source, place: str) -> str:
    """Return the lines of the diff around `path:line`, or nothing if the diff does not come near it."""
    path, _, wanted = place.rpartition(":")
    if not wanted.isdecimal() or head.entry(path) == base.entry(path):
        return ""
    shown = []
    number = None
    for line in changes.diff(base, changes.with_paths_from(base, [path], of=head)).splitlines():
        start = _HUNK_START.match(line)
        if start:
            number = int(start[1])
        if number is None:
            continue
        if abs(number - int(wanted)) <= _LINES_AROUND:
            shown.append(line)
        if line.startswith((" ", "+")):
            number += 1
    return "\n".join(shown)
