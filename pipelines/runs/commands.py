"""The exact words that steer a run, the same in a thread, on a ticket and on the command line."""

import re
from enum import StrEnum


class RunCommand(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    STOP = "stop"
    RETRY = "retry"
    EXTEND = "extend"
    WAIVE = "waive"


_SPELLINGS = {word.value: word for word in RunCommand} | {
    "approved": RunCommand.APPROVE,
    "cancel": RunCommand.STOP,
    "try again": RunCommand.RETRY,
    "please retry": RunCommand.RETRY,
    "redo": RunCommand.RETRY,
}
_PLEASANTRY = re.compile(r"(?: (?:lgtm|looks good(?: to me)?|thanks|thank you|thx|nice|great|ok|okay|ship it))*")


def parse_run_command(text: str) -> tuple[RunCommand | None, str]:
    """A command is a text's whole first line, unquoted. Returns it and the rest; or None and the whole text."""
    first, _, rest = text.strip().partition("\n")
    word = _SPELLINGS.get(" ".join(first.lower().split()).removeprefix("/").rstrip(".!"))
    return (word, rest.strip()) if word else (None, text.strip())


def is_pleasantry(text: str) -> bool:
    """Thanks, praise or a thumbs-up, which ask for nothing."""
    words = re.findall(r"\w+", re.sub(r":\w+:|\+1", " ", text.lower()))
    return bool(_PLEASANTRY.fullmatch("".join(f" {word}" for word in words)))
