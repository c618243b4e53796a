"""This module plays the demo's recording."""

import shutil
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

import yaml

from agent.messages import Entry, Part, Text, ToolCall
from agent.models.model import Reply, Request, Usage
from core.errors import Refused
from sandbox.git import plumbing

_HERE = Path(__file__).parent
_RECORDING = yaml.safe_load((_HERE / "recording.yaml").read_text(encoding="utf-8"))
APPROVE = "approve"
LINES: list[str] = _RECORDING["lines"]


class RecordedModel:
    """This model gives the recorded replies in order, whatever it is asked. It uses no tokens."""

    def __init__(self) -> None:
        self._replies = iter(_RECORDING["replies"])

    async def reply(self, request: Request, usage: Usage, on_text: Callable[[str], None]) -> Reply:
        recorded = next(self._replies, None)
        if recorded is None:
            raise Refused("The demo's recording has no more replies.")
        parts: list[Part] = [Text(recorded["text"])] if "text" in recorded else []
        parts += [ToolCall(uuid4().hex, *item) for call in recorded.get("calls", ()) for item in call.items()]
        return Reply(Entry("assistant", tuple(parts)))

    async def close(self) -> None:
        pass


async def sample_repository(folder: Path) -> None:
    shutil.copytree(
        _HERE / "repository", folder, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
    )
    identity = ("-c", "user.name=Threadsmith demo", "-c", "user.email=demo@localhost")
    for args in (("init", "-b", "main"), ("add", "."), (*identity, "commit", "-m", "A small shop")):
        plumbing(folder, *args)
