"""This module finds who labelled and assigned a Jira issue.

The changelog is silent about what the issue was created with.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from trackers.tracker import Action, Change, User


def user_in(raw: Any) -> User:
    """Convert a user.

    Cloud knows people by account id, Data Center by user name. Automation and strangers come as nobody.
    """
    id = (raw or {}).get("accountId") or (raw or {}).get("name") or ""
    return User(id, (raw or {}).get("displayName") or id or "unknown")


def changes_in(fields: Any, log: list[Any]) -> Iterator[Change]:
    """Yield the changes of labels and assignee.

    On Data Center an assignee's value is a user key, which is not the user name.
    """
    log = sorted(log, key=lambda entry: int(entry["id"]))
    creation = {"id": "created", "author": fields["creator"], "created": fields["created"]}
    assignee = fields.get("assignee") or {}
    first = {
        "labels": " ".join(fields.get("labels") or ()),
        "assignee": assignee.get("accountId") or assignee.get("key"),
    }
    for item in (item for entry in reversed(log) for item in entry["items"]):
        if item["field"] in first:
            key = "fromString" if item["field"] == "labels" else "from"
            first[item["field"]] = item[key]
    creation["items"] = [
        {"field": "labels", "fromString": None, "toString": first["labels"]},
        {"field": "assignee", "to": first["assignee"]},
    ]
    for entry in (creation, *log):
        for action, value in (added for item in entry["items"] for added in _added(item)):
            at = datetime.fromisoformat(entry["created"])
            yield Change(f"{entry['id']}:{action}:{value}", action, value, user_in(entry.get("author")), at)


def _added(item: Any) -> list[tuple[Action, str]]:
    if item["field"] == "labels":
        before, after = (set((item[side] or "").split()) for side in ("fromString", "toString"))
        return [(Action.LABELLED, label) for label in sorted(after - before)]
    if item["field"] == "assignee" and item["to"]:
        return [(Action.ASSIGNED, item["to"])]
    return []
