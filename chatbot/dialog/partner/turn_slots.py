"""Caps the turns that one person has going, so that there is room left for everyone else's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from core.errors import Refused

TURNS_PER_PERSON = 10


class TurnSlots:
    """Counts turns in memory, since what is shared out is one process's capacity."""

    def __init__(self) -> None:
        self._turns: Counter[str] = Counter()

    @contextmanager
    def held_by(self, person: str) -> Iterator[None]:
        if self._turns[person] >= TURNS_PER_PERSON:
            raise Refused(f"I am already working on {TURNS_PER_PERSON} replies for you, which is the most at a time.")
        self._turns[person] += 1
        try:
            yield
        finally:
            self._turns -= Counter([person])
