"""Limits on rounds, so that a model that is getting nowhere is told so, and then stopped."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent.budget import LimitReached
from agent.conversation import ConversationState
from agent.messages import ToolCall, ToolResult
from agent.settings import Budget
from core.hashing import digest

MAX_BAD_REPLIES = 3
GRACE_ROUNDS = 3
"""Rounds past the allowance, in which the model can still hand in its result."""
CIRCLE_WARNING = 3
MAX_REPEATS = 5
CIRCLE_MEMORY = 10


@dataclass(frozen=True)
class RoundLimits:
    state: ConversationState
    budget: Budget
    can_write: bool

    @property
    def left(self) -> int:
        if self.can_write:
            return self.budget.write_rounds - self.state.writes
        return self._reads_left

    def check(self, role: str) -> None:
        if self.state.bad_replies >= MAX_BAD_REPLIES:
            raise LimitReached(
                f"The {role} gave {MAX_BAD_REPLIES} replies in a row that were empty, cut off or off task."
            )
        if self._repeats >= MAX_REPEATS:
            raise LimitReached(f"The {role} is going in circles: {MAX_REPEATS} times the same calls and results.")
        if self.left <= -GRACE_ROUNDS:
            setting = "write_rounds" if self.can_write else "read_rounds"
            raise LimitReached(f"The {role} used up its rounds (`{setting}`).")

    def spend(self, calls: Sequence[ToolCall], results: Sequence[ToolResult], *, has_written: bool) -> list[str]:
        """Count a round, and return what the model should be told about it."""
        state = self.state
        if has_written or (self.can_write and self._reads_left <= 0):
            state.writes += 1
        else:
            state.reads += 1
        state.bad_replies = 0
        this = digest(*(f"{call.name}{call.arguments}" for call in calls), *(result.text for result in results))
        state.recent = [*state.recent, this][-CIRCLE_MEMORY:]
        notes = []
        if self._repeats >= CIRCLE_WARNING:
            notes.append("You keep making the same calls with the same results. Try another way, or finish.")
        if self.left <= 5 or (state.reads + state.writes) % 10 == 0:
            reading = ""
            if self.can_write:
                reading = f", and {max(self._reads_left, 0)} more that only read"
            notes.append(f"Rounds left: {max(self.left, 0)}{reading}.")
        return notes

    @property
    def _reads_left(self) -> int:
        return self.budget.read_rounds - self.state.reads

    @property
    def _repeats(self) -> int:
        return self.state.recent.count(self.state.recent[-1]) if self.state.recent else 0
