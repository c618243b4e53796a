"""Text from outside, made fit to store and to send."""

import json
from typing import Any


def well_formed(text: str) -> str:
    """Return the text with surrogate pairs joined, and with a stand-in for each half pair, as a cut emoji leaves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def well_formed_json(value: Any) -> Any:
    """Return parsed JSON with each of its strings well formed."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
