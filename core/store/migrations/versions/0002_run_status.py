"""Brings the tables and stored JSON of version 0.1.0 up to date. `upgrade` lists the changes, one function each."""

import json
import re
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
    "work.environment": "touched toolchain setup checks conditions",
    "work.evidence": "verification left_out caught changed",
    "work.evidence.baseline": "baseline",
    "work.evidence.history": "red_on_old_code",
    "work.delivery": "pull is_public number record recorded_at records_fail_checks delivered_as",
    "work": "repo validators locked",
}
RENAMED = {
    "approved": "approved_digest",
    "briefed": "briefed_digest",
    "account": "first_summary",
    "reviews": "count",
    "reviewed": "inputs_digest",
    "baseline": "results",
    "branch": "name",
    "conditions": "conditions_digest",
    "locked": "locked_digest",
    "errands": "extra_passes",
}
STATUS_BY_WAIT = {
    "approval": "awaiting_approval",
    "answer": "awaiting_answer",
    "prerequisites": "blocked",
    "review": "in_review",
}

runs = sa.table("runs", sa.column("id"), sa.column("state"), *map(sa.column, ("live", "waits_for", "stopped_by")))
statuses = sa.table("runs", sa.column("id"), sa.column("status"))
events = sa.table("events", *map(sa.column, ("run", "number", "kind", "body", "outcome")))


def upgrade() -> None:
    _move_ticket_contexts()
    _add_run_statuses()
    _add_event_outcomes()
    _group_run_states()
    _name_session_activities()
    _split_facts()
    _add_first_refusal_of_posts()
    _add_known_projects()
    _add_queues_of_workers()
    _add_branches_of_runs()
    _add_stacks()
    _add_experiments()
    _add_people()
    _add_sign_ins()
    _add_memory()


def _move_ticket_contexts() -> None:
    """Give each run's ticket a row of its own. It was the last entry of a conversation named `run:N:ticket`."""
    contexts = op.create_table(
        "ticket_contexts",
        sa.Column("run", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("parts", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.id"]),
        sa.PrimaryKeyConstraint("run"),
    )
    conversations = sa.table("conversations", sa.column("id"))
    entries = sa.table("entries", sa.column("conversation"), sa.column("number"), sa.column("body"))
    connection = op.get_bind()
    for run in connection.scalars(sa.select(runs.c.id)).all():
        name = f"run:{run}:ticket"
        latest = sa.select(entries.c.body).where(entries.c.conversation == name).order_by(entries.c.number.desc())
        body = connection.scalar(latest.limit(1))
        if body is not None:
            connection.execute(contexts.insert().values(run=run, parts=json.dumps(json.loads(body)["parts"])))
            connection.execute(entries.delete().where(entries.c.conversation == name))
            connection.execute(conversations.delete().where(conversations.c.id == name))


def _add_run_statuses() -> None:
    """Give each run the status that its columns and its state imply. The states are not grouped yet."""
    op.add_column("runs", sa.Column("status", sa.Text(), nullable=False, server_default="closed"))
    for row in _stored_runs():
        op.execute(statuses.update().where(statuses.c.id == row.id).values(status=_status(row)))
    op.create_index(op.f("ix_runs_status"), "runs", ["status"])


def _stored_runs() -> Iterator[Any]:
    """Yield the runs, a page at a time, since their states may not fit in memory together."""
    last = 0
    while rows := op.get_bind().execute(sa.select(runs).where(runs.c.id > last).order_by(runs.c.id).limit(500)).all():
        yield from rows
        last = rows[-1].id


def _status(row: Any) -> str:
    if row.waits_for:
        return STATUS_BY_WAIT[row.waits_for]
    if not row.live:
        return "closed"
    if row.stopped_by:
        return "stopping"
    question = json.loads(row.state).get("question")
    if question and question["kind"] == "prerequisites":
        return "rechecking"
    return "working"


def _add_event_outcomes() -> None:
    op.add_column("events", sa.Column("outcome", sa.Text(), nullable=True))
    endings = sa.select(events).where(events.c.kind == "ended", events.c.outcome.is_(None)).limit(500)
    while rows := op.get_bind().execute(endings).all():
        for row in rows:
            this = events.update().where(events.c.run == row.run, events.c.number == row.number)
            op.execute(this.values(outcome=json.loads(row.body)["ending"]["outcome"]))


def _group_run_states() -> None:
    for row in _stored_runs():
        state = json.dumps(_grouped(json.loads(row.state)), separators=(",", ":"))
        op.execute(runs.update().where(runs.c.id == row.id).values(state=state))
    op.drop_index(op.f("ix_runs_waits_for"), "runs")
    op.drop_column("runs", "waits_for")


def _grouped(flat: dict[str, Any]) -> dict[str, Any]:
    grouped: dict[str, Any] = {}
    for place, fields in GROUPS.items():
        group = grouped
        for name in place.split("."):
            group = group.setdefault(name, {})
        for field in fields.split():
            if field in flat:
                group[RENAMED.get(field, field)] = flat[field]
    grouped["review"]["criteria"] = (flat.get("plan") or {}).get("criteria", [])
    grouped["inbox"]["remarks_settled"] = flat.get("remarks_delivered", 0)
    if flat.get("pending"):
        grouped["inbox"]["notes"] = {_next_role(flat): flat["pending"]}
    grouped["position"]["has_started"] = bool(flat.get("origin"))
    question = flat.get("question")
    if question and question["kind"] == "answer" and flat.get("branch"):
        question["asked_by"] = "model"
    return grouped


def _next_role(flat: dict[str, Any]) -> str:
    """Return the role that takes the run's next model round."""
    step = (flat.get("ending") or {}).get("resume_at") or flat["step"]
    if step == "Test":
        return "reviewer"
    if step in ("GeneratePlan", "Approval") or not flat.get("plan"):
        return "planner"
    return "coder"


def _name_session_activities() -> None:
    sessions = sa.table("sessions", sa.column("id"), sa.column("state"))
    for row in op.get_bind().execute(sa.select(sessions)).all():
        state = json.dumps(with_activity(json.loads(row.state)), separators=(",", ":"))
        op.execute(sessions.update().where(sessions.c.id == row.id).values(state=state))


def with_activity(state: dict[str, Any]) -> dict[str, Any]:
    """Return a session's state with one `activity` in place of the four fields that implied it."""
    rest = dict(state)
    turn = rest.pop("turn", None)
    interrupted = rest.pop("unfinished", None)
    approver = rest.pop("filer", None)
    delayed = rest.pop("delayed_filing", None)
    if approver:
        is_delayed = delayed == rest["proposal"]
        activity = {"kind": "filing", "approver": approver, "is_delayed": is_delayed, "interrupted": interrupted}
    elif turn:
        activity = {"kind": "answering", "turn": turn}
    elif interrupted:
        activity = {"kind": "interrupted", "turn": interrupted}
    else:
        activity = {"kind": "idle"}
    return rest | {"activity": activity}


def _split_facts() -> None:
    """Move each row of `facts` to a typed table or a column of its run, by the word that its key starts with."""
    whole = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    counters = op.create_table(
        "counters", sa.Column("name", sa.Text(), primary_key=True), sa.Column("value", whole, nullable=False)
    )
    cursors = op.create_table(
        "cursors", sa.Column("name", sa.Text(), primary_key=True), sa.Column("position", sa.Double(), nullable=False)
    )
    handled = op.create_table("handled", sa.Column("key", sa.Text(), primary_key=True))
    run_columns: dict[str, sa.Column[Any]] = {
        "fetched": sa.Column("comments_at_start", whole),
        "closed": sa.Column("is_ticket_closed", sa.Boolean(), nullable=False, server_default=sa.false()),
        "old-pull": sa.Column("is_pull_in_backlog", sa.Boolean(), nullable=False, server_default=sa.false()),
        "ci": sa.Column("ci_follow_ups", whole, nullable=False, server_default="0"),
    }
    for column in run_columns.values():
        op.add_column("runs", column)

    new_rows: dict[sa.Table, list[dict[str, Any]]] = {counters: [], cursors: [], handled: []}
    for key, value in op.get_bind().execute(sa.text("SELECT key, value FROM facts")).all():
        kind, subject = re.split("[: ]", key, maxsplit=1)
        if kind in run_columns and subject.isdigit():  # `ci:RUN COMMIT` is no count, but a commit that was handled
            column = run_columns[kind]
            table = sa.table("runs", sa.column("id"), sa.column(column.name, column.type))
            op.execute(table.update().where(table.c.id == int(subject)).values({column.name: int(value)}))
        elif kind in ("asked", "done"):  # the queue itself holds the requests that these counted
            continue
        elif kind in ("phases", "runs", "tickets"):
            new_rows[counters].append({"name": key, "value": int(value)})
        elif kind in ("backlog", "poll", "prerequisites", "newest", "seen", "poked"):
            new_rows[cursors].append({"name": key, "position": value})
        else:
            new_rows[handled].append({"key": key})
    for new_table, rows in new_rows.items():
        op.bulk_insert(new_table, rows)
    op.drop_table("facts")


def _add_first_refusal_of_posts() -> None:
    op.add_column("posts", sa.Column("first_refused", sa.Double()))


def _add_known_projects() -> None:
    op.create_table(
        "known_projects",
        sa.Column("scope", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )


def _add_queues_of_workers() -> None:
    op.add_column("workers", sa.Column("queues", sa.Text, nullable=False, server_default="errands runs turns"))


def _add_branches_of_runs() -> None:
    for name in ("branch", "tip"):
        op.add_column("runs", sa.Column(name, sa.Text(), nullable=False, server_default=""))
        op.create_index(f"ix_runs_{name}", "runs", [name])
    table = sa.table("runs", *map(sa.column, ("id", "state", "branch", "tip")))
    for id, state in op.get_bind().execute(sa.select(table.c.id, table.c.state)).all():
        branch = json.loads(state).get("work", {}).get("branch", {})
        op.execute(
            table.update().where(table.c.id == id).values(branch=branch.get("name", ""), tip=branch.get("tip", ""))
        )


def _add_experiments() -> None:
    whole = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "experiments",
        sa.Column("id", whole, primary_key=True),
        sa.Column("session", whole, sa.ForeignKey("sessions.id"), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("project", "status", "state")),
        sa.Column("changes", sa.LargeBinary(), nullable=False),
        sa.Column("version", whole, nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_experiments_session", "experiments", ["session"])


def _add_stacks() -> None:
    whole = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

    def texts(names: str) -> list[sa.Column[str]]:
        return [sa.Column(name, sa.Text(), nullable=False) for name in names.split()]

    op.create_table(
        "prerequisites",
        sa.Column("run", whole, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("ticket", sa.Text(), primary_key=True),
    )
    op.create_index("ix_prerequisites_ticket", "prerequisites", ["ticket"])
    op.create_table(
        "spec_approvals",
        sa.Column("run", whole, sa.ForeignKey("runs.id"), primary_key=True),
        *texts("spec_digest person name"),
    )
    op.create_table(
        "epics",
        sa.Column("id", whole, primary_key=True),
        *texts("tracker ticket url shown_digest"),
        sa.Column("is_ended", sa.Boolean(), nullable=False),
        sa.UniqueConstraint("tracker", "ticket"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "slices",
        sa.Column("tracker", sa.Text(), primary_key=True),
        sa.Column("ticket", sa.Text(), primary_key=True),
        sa.Column("epic", whole, sa.ForeignKey("epics.id"), nullable=False),
        *texts("title url phase requires ci ci_commit review merged_into"),
        sa.Column("is_confidential", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_slices_epic", "slices", ["epic"])


def _add_people() -> None:
    """Begin with the names that messages and runs hold."""
    people = op.create_table(
        "people", sa.Column("id", sa.Text(), primary_key=True), sa.Column("name", sa.Text(), nullable=False)
    )
    messages = sa.table("messages", *map(sa.column, ("id", "author", "body")))
    latest = sa.select(sa.func.max(messages.c.id)).group_by(messages.c.author)
    said = op.get_bind().execute(sa.select(messages.c.author, messages.c.body).where(messages.c.id.in_(latest)))
    names = {author: json.loads(body).get("author_name") for author, body in said}
    for state in op.get_bind().scalars(sa.select(runs.c.state).order_by(runs.c.id)):
        request = json.loads(state)["request"]
        if request["requester"] != "its filing":
            names[request["requester_id"]] = request["requester"]
    op.bulk_insert(people, [{"id": id, "name": name.replace("\0", "")} for id, name in names.items() if name])


def _add_sign_ins() -> None:
    op.create_table(
        "sign_ins", sa.Column("digest", sa.Text(), primary_key=True), sa.Column("expires", sa.Double(), nullable=False)
    )


def _add_memory() -> None:
    whole = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "memories",
        sa.Column("id", whole, primary_key=True),
        sa.Column("session", whole, sa.ForeignKey("sessions.id"), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("name", "project", "standing", "body")),
        sa.Column("size", whole, nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.UniqueConstraint("session", "name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "memory_terms",
        sa.Column("term", whole, primary_key=True),
        sa.Column("memory", whole, sa.ForeignKey("memories.id"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_memory_terms_memory", "memory_terms", ["memory"])
    op.create_table(
        "recalls",
        sa.Column("session", whole, sa.ForeignKey("sessions.id"), primary_key=True),
        sa.Column("memory", whole, primary_key=True),
        sa.Column("is_withdrawn", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_recalls_memory", "recalls", ["memory"])
