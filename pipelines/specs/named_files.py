"""Reads the files that a phase spec's steps name."""

import re

from pipelines.specs.phase_spec import PhaseSpec


def new_files(spec: PhaseSpec) -> set[str]:
    return {path_in(line) for step in spec.steps for line in step.new}


def changed_files(spec: PhaseSpec) -> list[str]:
    """Return the files that the steps modify or delete, in their order."""
    return list(dict.fromkeys(path_in(line) for step in spec.steps for line in (*step.modify, *step.delete)))


def path_in(line: str) -> str:
    """Return the path that begins a line. It may hold spaces only where a colon, or nothing, follows its extension."""
    line = line.strip().replace("`", "")
    spaced = re.match(r"[^:.]*\.\w+(?=:|$)", line)
    return (spaced[0] if spaced else re.split(r"[:\s]", line)[0]).removeprefix("./")
