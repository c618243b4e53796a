"""This module defines what `doctor` needs from a code host that has real pull requests, besides `CodeHost`."""

from typing import Protocol, runtime_checkable

from trackers.code_host import CodeHost


@runtime_checkable
class TrialHost(CodeHost, Protocol):
    async def probe(self) -> str | None:
        """Refuse if the token may not open pull requests, and return what else it lacks. Changes nothing."""

    async def close(self, id: str) -> None:
        """Close a pull request without merging it."""
