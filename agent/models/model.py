"""What the tool loop needs from a model provider."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue

from agent.messages import Entry
from core.errors import Refused, Unavailable


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, JsonValue]


@dataclass(frozen=True)
class Request:
    model: str
    system: str
    tools: Sequence[ToolSpec]
    entries: Sequence[Entry]
    max_tokens: int
    effort: str | None = None


@dataclass
class Usage:
    """Tokens of one call. The three kinds of input do not overlap."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output


@dataclass(frozen=True)
class Reply:
    entry: Entry
    is_cut_off: bool = False
    """It ran into `max_tokens`. The entry then holds its text and no tool call."""


class Rejected(Refused):
    """The server turned the request down for what it holds, so another conversation may well pass."""


class ContextTooLong(Rejected):
    """The request does not fit the model's context window."""


class Declined(Rejected):
    """The model would not answer."""


class NoReply(Unavailable):
    """Nothing that speaks the protocol answered: the server is down, or its address is wrong."""

    def __init__(self, message: str, *, suggests_wrong_setting: bool) -> None:
        super().__init__(message)
        self.suggests_wrong_setting = suggests_wrong_setting


class Model(Protocol):
    async def reply(self, request: Request, usage: Usage, on_text: Callable[[str], None]) -> Reply:
        """Make one streamed attempt, with no retry. `on_text` gets each new piece of text.

        `usage` is filled in as the stream goes, so that a broken or cancelled call is paid for too. Whatever is worth
        another attempt (a 429, a 5xx, an error in mid-stream, a stream that ends early) raises `Unavailable`, and the
        rest `Refused`. Half a reply is never returned.
        """

    async def close(self) -> None: ...
