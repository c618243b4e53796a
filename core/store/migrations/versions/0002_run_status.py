"""A run's state is kept in groups."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

GROUPS = {
    "request": "pipeline headless requester requester_id thread_link",
    "ticket": "title url spec prerequisites waived",
    "position": "step question ending seconds",
    "planning": "focus leads roles plan approved approved_by amendment",
    "inbox": "heard said remarks remarks_delivered answers",
    "coding": "briefed account reply ignored_instructions attempts was_reminded was_sent_back errands",
    "review": "reviews reviewed findings",
    "work.branch": "branch base origin tip is_behind",
    "work.environment": "touched toolchain setup checks validators conditions locked baseline",
    "work.evidence": "verification red_on_old_code left_out caught changed",
    "work.delivery": "pull is_public number record recorded_at records_fail_checks delivered_as",
    "work": "repo",
}
RENAMED = {
    "approved": "approved_digest",
    "briefed": "briefed_digest",
    "account": "first_summary",
    "reviews": "count",
    "reviewed": "reviewed_digest",
    "branch": "name",
    "conditions": "conditions_digest",
    "locked": "locked_digest",
    "errands": "extra_passes",
}

runs = sa.table("runs", sa.column("id"), sa.column("state"))


def upgrade() -> None:
    for row in _stored_runs():
        state = json.dumps(_grouped(json.loads(row.state)), separators=(",", ":"))
        op.execute(runs.update().where(runs.c.id == row.id).values(state=state))


def _stored_runs() -> Iterator[Any]:
    """Yield the runs, a page at a time, since their states may not fit in memory together."""
    last = 0
    while rows := op.get_bind().execute(sa.select(runs).where(runs.c.id > last).order_by(runs.c.id).limit(500)).all():
        yield from rows
        last = rows[-1].id


def _grouped(flat: dict[str, Any]) -> dict[str, Any]:
    grouped: dict[str, Any] = {}
    for place, fields in GROUPS.items():
        group = grouped
        for name in place.split("."):
            group = group.setdefault(name, {})
        for field in fields.split():
            if field in flat:
                group[RENAMED.get(field, field)] = flat[field]
    grouped["inbox"]["remarks_settled"] = flat.get("remarks_delivered", 0)
    if flat.get("pending"):
        grouped["inbox"]["notes"] = {_next_role(flat): flat["pending"]}
    return grouped


def _next_role(flat: dict[str, Any]) -> str:
    """Return the role that takes the run's next model round."""
    step = (flat.get("ending") or {}).get("resume_at") or flat["step"]
    if step == "Test":
        return "reviewer"
    if step in ("GeneratePlan", "Approval") or not flat.get("plan"):
        return "planner"
    return "coder"
