"""A run's changes, file by file, with line numbers."""

import re
from dataclasses import dataclass, field

from chatbot.console.rendering import masked
from core.errors import ThreadsmithError
from pipelines.project import Repo
from pipelines.runs.state import RunState
from sandbox import changes

MAX_FILES, MAX_LINES = 100, 2000
_KINDS = {"+": "added", "-": "removed", " ": "kept"}


@dataclass
class File:
    path: str
    added: int
    removed: int
    lines: list[tuple[str, int | None, str]] = field(default_factory=list)
    """Each with its kind and its number: in the old file if it was removed, and otherwise in the new."""
    left_out: int = 0


def pushed(repo: Repo | None, state: RunState) -> tuple[list[File], int] | None:
    """What the run's branch has gained. None if this machine lacks the commits: looking at a page fetches nothing."""
    if state.work.branch.tip in ("", state.work.branch.base):
        return [], 0
    try:
        return (
            files_in(changes.diff(repo.mirror.at(state.work.branch.base), repo.mirror.at(state.work.branch.tip)))
            if repo
            else None
        )
    except ThreadsmithError:
        return None


def files_in(diff: str) -> tuple[list[File], int]:
    """The files that fit, our own records last, and how many more there are."""
    patches = sorted(re.split(r"(?m)^diff --git ", diff)[1:], key=lambda patch: patch.startswith("a/.agentsmith/"))
    files, room = [], MAX_LINES
    for patch in patches[:MAX_FILES]:
        names, _, rest = patch.partition("\n")
        hunks = "".join(rest.partition("\n@@ ")[1:])
        file = File(re.split(r' "?b/', names)[-1].removesuffix('"'), hunks.count("\n+"), hunks.count("\n-"))
        lines = [line for line in masked(hunks).split("\n") if line]
        file.lines, file.left_out = _numbered(lines[:room]), len(lines[room:])
        room -= len(file.lines)
        files.append(file)
    return files, len(patches[MAX_FILES:])


def _numbered(lines: list[str]) -> list[tuple[str, int | None, str]]:
    numbered: list[tuple[str, int | None, str]] = []
    old = new = 0
    for line in lines:
        if kind := _KINDS.get(line[:1]):
            numbered.append((kind, old if kind == "removed" else new, line))
            old, new = old + (kind != "added"), new + (kind != "removed")
        else:
            numbered.append(("hunk", None, line))
            if start := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
                old, new = map(int, start.groups())
    return numbered
