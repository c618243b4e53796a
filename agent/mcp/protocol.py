"""What a server says, in types that need no import of the SDK."""

from dataclasses import dataclass

from pydantic import JsonValue


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: dict[str, JsonValue]
    only_reads: bool
    """Whether the server says that the tool changes nothing."""


@dataclass(frozen=True)
class Answer:
    text: str
    is_error: bool
