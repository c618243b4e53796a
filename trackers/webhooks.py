"""This module checks that a webhook comes from someone who knows its secret."""

import hmac
import json
from typing import Any

from core.errors import Refused
from trackers.tracker import Delivery


def same(given: str | None, expected: str) -> bool:
    return bool(expected) and hmac.compare_digest((given or "").encode(errors="replace"), expected.encode())


def signed(delivery: Delivery, secret: str, header: str) -> bool:
    """Return whether the header holds the body's HMAC-SHA256, in hex."""
    digest = hmac.new(secret.encode(), delivery.body, "sha256").hexdigest()
    return bool(secret) and same(delivery.headers.get(header), f"sha256={digest}")


def payload(delivery: Delivery, *, proven: bool) -> dict[str, Any]:
    if not proven:
        raise Refused("The webhook's signature or token is wrong. Use the project's webhook_secret on both sides.")
    try:
        parsed = json.loads(delivery.body)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise Refused("The webhook's body is not a JSON object. Set its content type to application/json.")
    return parsed


def ids(*values: Any) -> list[str]:
    """Return the numbers among these values, each once."""
    return list(dict.fromkeys(str(value) for value in values if type(value) is int))
