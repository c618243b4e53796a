"""Text from outside, made fit to store and to send."""

import json
import re
from typing import Any

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\n)|\x00")


def without_terminal_codes(text: str) -> str:
    """Return the text with plain newlines, and without colour codes or NULs."""
    return _TERMINAL_CODES.sub("", text)


def well_formed(text: str) -> str:
    """Return the text with surrogate pairs joined, and with a stand-in for each half pair, as a cut emoji leaves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def well_formed_json(value: Any) -> Any:
    """Return parsed JSON with each of its strings well formed."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
