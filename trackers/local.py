"""This module is the tracker that needs no service. It keeps tickets in Threadsmith's own database."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import BaseModel
from sqlalchemy import select

from core.errors import NotFound, Refused
from core.files import Attachment
from core.home import login
from core.redaction import redact_all
from core.store.counters import next_number
from core.store.database import Database
from core.store.tables import LocalTicketRow
from trackers.tracker import Action, Change, Comment, Delivery, NewTicket, Query, Ticket, Upload, User

_REFERENCE = re.compile(r"(?:local:|#)?([1-9][0-9]{0,8})")


class _Record(BaseModel):
    ticket: Ticket
    comments: list[Comment] = []
    changes: list[Change] = []
    links: list[str] = []


class LocalTracker:
    """This tracker keeps tickets in the database. Whoever can open the database may write."""

    type = "local"
    draws_diagrams = False
    quiet_seconds = 0.0

    def __init__(self, repository: str, db: Database, user: str | None = None) -> None:
        self.address = f"local:{repository}"
        self._db = db
        self._me = User(user or login(), user or login())

    def check(self, draft: NewTicket) -> None:
        if not draft.title.strip():
            raise Refused("A ticket needs a title.")

    @staticmethod
    def ticket_id(reference: str) -> str | None:
        found = _REFERENCE.fullmatch(reference.strip())
        if not found:
            return None
        return found[1]

    async def probe(self, *, tries_writing: bool = False) -> None:
        """Do nothing, since anyone who can open the database may file."""

    async def create(self, draft: NewTicket, mark: str) -> Ticket:
        self.check(draft)
        async with self._db.transaction() as tx:
            number = await next_number(tx, f"tickets:{self.address}")
            title, body = _text(draft)
            ticket = Ticket(
                str(number), f"local:{number}", title, body, draft.labels, True, self._me, _now(), mark=mark
            )
            record = _Record(ticket=ticket)
            self._note(record, Action.LABELLED, draft.labels)
            tx.add(LocalTicketRow(tracker=self.address, number=number, body=record.model_dump_json()))
        return ticket

    async def read(self, id: str) -> Ticket:
        return (await self._record(id)).ticket

    async def search(self, query: Query) -> list[Ticket]:
        return query.among(record.ticket for record in await self._all())

    async def update(self, id: str, draft: NewTicket) -> None:
        self.check(draft)
        title, body = _text(draft)
        async with self._editing(id) as record:
            record.ticket = replace(record.ticket, title=title, body=body)

    async def comments(self, id: str) -> list[Comment]:
        return (await self._record(id)).comments

    async def comment(self, id: str, body: str, mark: str | None) -> str:
        async with self._editing(id) as record:
            record.comments.append(Comment(str(len(record.comments) + 1), self._me, redact_all(body), _now(), mark))
        return record.comments[-1].id

    async def edit_comment(self, id: str, comment_id: str, body: str, mark: str) -> None:
        async with self._editing(id) as record:
            record.comments = [replace(c, body=redact_all(body)) if c.id == comment_id else c for c in record.comments]

    async def label(self, id: str, add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
        async with self._editing(id) as record:
            new = [label for label in add if label not in record.ticket.labels]
            self._note(record, Action.LABELLED, new)
            labels = tuple(label for label in (*record.ticket.labels, *new) if label not in remove)
            record.ticket = replace(record.ticket, labels=labels)

    async def assign(self, id: str, user: str) -> None:
        async with self._editing(id) as record:
            self._note(record, Action.ASSIGNED, [user])
            record.ticket = replace(record.ticket, assignees=(user,))

    async def set_status(self, id: str, status: str) -> None:
        async with self._editing(id) as record:
            record.ticket = replace(record.ticket, status=status)

    async def close(self, id: str, status: str | None = None) -> None:
        async with self._editing(id) as record:
            record.ticket = replace(record.ticket, is_open=False)

    async def link(self, id: str, *, parent: str | None = None, requires: Sequence[str] = ()) -> None:
        others = [(await self.read(other)).id for other in (parent, *requires) if other]
        async with self._editing(id) as record:
            record.links = list(dict.fromkeys([*record.links, *others]))

    async def linked(self, id: str) -> list[str]:
        pointing_here = [record.ticket.id for record in await self._all() if id in record.links]
        return list(dict.fromkeys([*(await self._record(id)).links, *pointing_here]))

    async def changes(self, id: str) -> list[Change]:
        return (await self._record(id)).changes

    async def attachments(self, id: str) -> list[Upload]:
        return []

    async def download(self, attachment: Attachment) -> bytes:
        raise Refused("the local tracker stores no files")

    async def can_write(self, user: str) -> bool:
        return True

    async def is_public(self) -> bool:
        return False

    def tickets_in(self, delivery: Delivery, secret: str) -> list[str]:
        raise Refused("The local tracker sends no webhooks.")

    def _note(self, record: _Record, action: Action, values: Sequence[str]) -> None:
        for value in values:
            record.changes.append(Change(str(len(record.changes)), action, value, self._me, _now()))

    async def _all(self) -> list[_Record]:
        bodies = await self._db.all(select(LocalTicketRow.body).where(LocalTicketRow.tracker == self.address))
        return [_Record.model_validate_json(body) for body in bodies]

    async def _record(self, id: str) -> _Record:
        async with self._db.reading() as reader:
            return _parsed(await reader.get(LocalTicketRow, self._key(id)), id)

    @asynccontextmanager
    async def _editing(self, id: str) -> AsyncIterator[_Record]:
        async with self._db.transaction() as tx:
            row = await tx.get(LocalTicketRow, self._key(id), with_for_update=True)
            record = _parsed(row, id)
            yield record
            assert row
            record.ticket = replace(record.ticket, updated=_now())
            row.body = record.model_dump_json()

    def _key(self, id: str) -> tuple[str, int]:
        return self.address, int(self.ticket_id(id) or 0)


def _parsed(row: LocalTicketRow | None, id: str) -> _Record:
    if row is None:
        raise NotFound(f"There is no ticket {id} here. `threadsmith tickets list` shows those there are.")
    return _Record.model_validate_json(row.body)


def _text(draft: NewTicket) -> tuple[str, str]:
    return redact_all(" ".join(draft.title.split())), redact_all(draft.body)


def _now() -> datetime:
    return datetime.now(UTC)
