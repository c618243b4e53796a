"""A pipeline is a list of named steps, and a step's result says what comes next."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from agent.settings import RoleName
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome, Question


@dataclass(frozen=True)
class Continue:
    """The run goes on to the next step."""


@dataclass(frozen=True)
class Again:
    """This step has more to do, such as another model round."""


@dataclass(frozen=True)
class Back:
    """The run returns to the step of this name."""

    to: str


@dataclass(frozen=True)
class Park:
    """The run waits for a person, holding nothing. The step starts again when they have spoken."""

    question: Question


@dataclass(frozen=True)
class End:
    """The run ends with this outcome. Work that it has done is first delivered as a draft."""

    outcome: Outcome
    why: str = ""
    resume_at: str | None = None
    """The step that `retry` goes on from. By default it is this one."""
    account: str | None = None
    """The money cap that was reached, if one was."""


StepResult = Continue | Again | Back | Park | End
StepFunction = Callable[[RunContext], Awaitable[StepResult]]

# The names of the steps that a run can be sent back to.
CHECKOUT = "CheckoutSource"
PLAN = "GeneratePlan"
APPROVAL = "Approval"
EXECUTE = "AgenticExecute"
TEST = "Test"
RECORD = "WriteRunResult"
PUSH = "CommitAndPR"


@dataclass(frozen=True)
class Step:
    name: str
    """Runs store this name, so changing it takes a migration."""
    label: str
    """What people are told that the run is doing, such as "writing tests"."""
    function: StepFunction


def step(name: str, label: str) -> Callable[[StepFunction], Step]:
    """Declare a function as a step. It runs once it is listed in a pipeline of `presets.py`."""
    return partial(Step, name, label)


def role_at(step: str) -> RoleName:
    """Return the role that a note is for when a run goes on from this step."""
    if step in (PLAN, APPROVAL):
        return "planner"
    if step == TEST:
        return "reviewer"
    return "coder"


@dataclass(frozen=True)
class Pipeline:
    name: str
    steps: tuple[Step, ...]
    branch_kind: str = "fix"

    def __post_init__(self) -> None:
        for name in self.names:
            if self.names.count(name) > 1:
                raise ValueError(f"Pipeline {self.name} has two steps named {name}. A run finds its place by name.")

    @property
    def names(self) -> list[str]:
        return [step.name for step in self.steps]

    def step(self, name: str) -> Step:
        return self.steps[self.names.index(name)]
