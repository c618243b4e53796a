"""The one function that says which status a run moves to next."""

from enum import StrEnum

from pipelines.runs.status import ACTIVE, AWAITING_PERSON, AWAITING_PREREQUISITES, ENDED, LIVE, RunStatus


class Input(StrEnum):
    """Something that happens to a run."""

    ADVANCE = "advance"
    """It goes to another step."""
    ASK_APPROVAL = "ask_approval"
    ASK_ANSWER = "ask_answer"
    BLOCK = "block"
    RESUME = "resume"
    """A person settles its question."""
    RETRY = "retry"
    """A person asks a live run to try its step again."""
    RECHECK = "recheck"
    ADOPT = "adopt"
    """A worker takes it on where it stands."""
    REQUEST_STOP = "request_stop"
    END = "end"
    END_WITH_PULL = "end_with_pull"
    REOPEN = "reopen"
    SETTLE = "settle"
    """Its pull request is merged, is closed, or passes to a later run."""
    RESTORE = "restore"
    """Its pull request was closed, and is open again."""


class IllegalTransition(RuntimeError):
    """The engine gave a run an input that its status does not allow. That is a bug, and never a person's mistake."""


def transition(status: RunStatus, input: Input) -> RunStatus:
    """Return the status that a run has after this input."""
    can_go_on = status in (RunStatus.WORKING, RunStatus.RECHECKING)
    match input:
        case Input.ADVANCE if can_go_on:
            return RunStatus.WORKING
        case Input.ADVANCE | Input.ADOPT | Input.RETRY if status in ACTIVE:
            return status
        case Input.ASK_APPROVAL if can_go_on:
            return RunStatus.AWAITING_APPROVAL
        case Input.ASK_ANSWER if can_go_on:
            return RunStatus.AWAITING_ANSWER
        case Input.BLOCK if can_go_on:
            return RunStatus.BLOCKED
        case Input.RESUME if status in (*AWAITING_PERSON, *AWAITING_PREREQUISITES):
            return RunStatus.WORKING
        case Input.RETRY if status is RunStatus.AWAITING_ANSWER:
            return RunStatus.WORKING
        case Input.RECHECK | Input.RETRY if status in AWAITING_PREREQUISITES:
            return RunStatus.RECHECKING
        case Input.REQUEST_STOP if status in ACTIVE:
            return RunStatus.STOPPING
        case Input.END if status in LIVE:
            return RunStatus.CLOSED
        case Input.END_WITH_PULL if status in LIVE:
            return RunStatus.IN_REVIEW
        case Input.REOPEN if status in ENDED:
            return RunStatus.WORKING
        case Input.SETTLE if status is RunStatus.IN_REVIEW:
            return RunStatus.CLOSED
        case Input.RESTORE if status is RunStatus.CLOSED:
            return RunStatus.IN_REVIEW
    raise IllegalTransition(f"A run that is {status} cannot take the input {input}.")
