"""The plan that a person approves."""

from typing import Literal

from pydantic import Field, PositiveInt

from core.hashing import digest
from core.stored import Stored


class Lead(Stored):
    path: str
    why: str
    """What in it matters."""
    lines: list[PositiveInt] = Field(default=[], max_length=2)
    """The first and last line of that, to be shown to the planner and the coder."""


class PlannedFile(Stored):
    path: str
    action: Literal["add", "modify", "delete"] = "modify"
    why: str = ""


class Plan(Stored):
    title: str = ""
    """For the commit."""
    summary: str
    steps: list[str]
    files: list[PlannedFile]
    criteria: list[str]
    rewrites_tests: list[str] = []

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([*(file.path for file in self.files), *self.rewrites_tests]))

    @property
    def fingerprint(self) -> str:
        files = [(file.action, file.path) for file in self.files]
        shown = (self.summary, self.steps, files, self.criteria, self.rewrites_tests, *filter(None, [self.title]))
        return digest(repr(shown))

    def may_rewrite(self, path: str) -> bool:
        """Whether the tests in this file may change or go."""
        return path in self.rewrites_tests or any(file.path == path and file.action == "delete" for file in self.files)
