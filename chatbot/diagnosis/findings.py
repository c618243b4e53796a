"""This module runs checks and records what each found, in words that hold no secret."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from core.errors import ThreadsmithError
from core.redaction import MASK, redact_all

_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)")


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


Check = Callable[[], Awaitable[str]]
"""Says what it saw, or raises an error that names the fix."""


class Report:
    def __init__(self, show: Callable[[Finding], None]) -> None:
        self.findings: list[Finding] = []
        self._show = show

    async def run(self, name: str, check: Check) -> bool:
        """Run a check, show its finding at once, and return whether it passed."""
        try:
            return self.add(name, True, await check())
        except ThreadsmithError as error:
            return self.add(name, False, str(error))
        except Exception as error:  # noqa: BLE001 (one check's surprise must not cost the others' findings)
            return self.add(name, False, f"{error!r}. Check its address and settings.")

    def add(self, name: str, ok: bool, detail: str) -> bool:
        finding = Finding(name, ok, _LOGIN_IN_URL.sub(MASK, " ".join(redact_all(detail).split())))
        self.findings.append(finding)
        self._show(finding)
        return ok
