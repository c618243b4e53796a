"""A pipeline is a list of named steps, and a step's result says what comes next."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipelines.runs.outcomes import Outcome, Question

if TYPE_CHECKING:
    from pipelines.runs.context import Run


@dataclass(frozen=True)
class Continue:
    """On to the next step."""


@dataclass(frozen=True)
class Again:
    """This step has more to do, such as another model round."""


@dataclass(frozen=True)
class Back:
    to: str


@dataclass(frozen=True)
class Park:
    """Wait for a person, holding nothing. The step starts again when they have spoken."""

    question: Question


@dataclass(frozen=True)
class End:
    """The run ends so. Work that it has done is first delivered as a draft."""

    outcome: Outcome
    why: str = ""
    resume_at: str | None = None
    """Default: this step."""
    account: str | None = None


StepResult = Continue | Again | Back | Park | End
Step = Callable[["Run"], Awaitable[StepResult]]

CHECKOUT, PLAN, APPROVAL = "CheckoutSource", "GeneratePlan", "Approval"
EXECUTE, TEST, RECORD, PUSH = "AgenticExecute", "Test", "WriteRunResult", "CommitAndPR"


def name_of(step: Step) -> str:
    return step.__name__.title().replace("_", "").replace("AndPr", "AndPR")


@dataclass(frozen=True)
class Pipeline:
    name: str
    steps: tuple[Step, ...]
    branch_kind: str = "fix"

    @property
    def names(self) -> list[str]:
        return [name_of(step) for step in self.steps]

    def without(self, step: Step, name: str) -> "Pipeline":
        return Pipeline(name, tuple(each for each in self.steps if each is not step), self.branch_kind)
