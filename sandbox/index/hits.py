"""What a search of the index returns. This module loads no heavy library, so that any caller can import it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    number: int
    text: str


@dataclass(frozen=True)
class Hit:
    path: str
    score: float
    lines: tuple[Line, ...]
