"""This module describes one request for a page: what it may see, and which part of a long list it wants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web
from sqlalchemy import JSON, ColumnElement, Select, Text, cast, func, select, type_coerce, union_all
from sqlalchemy.orm import InstrumentedAttribute

from chatbot.app import App
from chatbot.platforms.terminal import workspace_of
from core.store.database import Transaction
from core.store.tables import ExperimentRow, MessageRow, ProposalRow, RunRow, SessionRow

T = TypeVar("T")
Values = dict[str, object]
"""What a template is given."""

PAGE_SIZE = 50
MOST_SEARCH_WORDS = 12
LONGEST_SEARCH = 200


class PastTheEnd(Exception):
    """The list is shorter than the page that this parameter asks for."""

    def __init__(self, parameter: str) -> None:
        self.parameter = parameter


@dataclass(frozen=True)
class Page:
    rows: Sequence[Any]
    parameter: str
    number: int
    has_more: bool

    def __post_init__(self) -> None:
        if self.number > 1 and not self.rows:
            raise PastTheEnd(self.parameter)


@dataclass(frozen=True)
class RequestContext:
    """This class limits a request to our own rows.

    Installations may share a database, so every query uses `runs`, `threads`, `proposals` or `is_ours`.
    """

    app: App
    request: web.Request
    reader: Transaction

    @property
    def projects(self) -> list[str]:
        return list(self.app.projects)

    @property
    def runs(self) -> Select[RunRow]:
        return select(RunRow).where(RunRow.tracker.in_(self._trackers))

    @property
    def threads(self) -> Select[SessionRow]:
        return select(SessionRow).where(self._is_our_thread)

    @property
    def proposals(self) -> Select[ProposalRow]:
        return select(ProposalRow).join(SessionRow).where(self._is_our_thread)

    @property
    def search_words(self) -> list[str]:
        search = self.request.query.get("q", "")[:LONGEST_SEARCH].replace("\0", " ")
        return search.split()[:MOST_SEARCH_WORDS]

    def json(self, column: InstrumentedAttribute[str]) -> ColumnElement[Any]:
        """Return a column of JSON text as a value whose fields a query can read."""
        if self.app.db.is_sqlite:
            return type_coerce(column, JSON)
        # PostgreSQL reads no field of a document that holds a NUL anywhere.
        return cast(func.replace(column, r"\u0000", r"\ufffd"), JSON)

    def is_ours(self, account: InstrumentedAttribute[str]) -> ColumnElement[bool]:
        """Return the condition that an account is ours.

        Spend and approvals outlive their thread, so they are ours unless they are seen to be another's.
        """
        threads = select(SessionRow.id).where(~self._is_our_thread)
        theirs = union_all(
            select("run:" + cast(RunRow.id, Text)).where(RunRow.tracker.not_in(self._trackers)),
            select("turn:" + cast(MessageRow.id, Text)).where(MessageRow.session.in_(threads)),
            select("experiment:" + cast(ExperimentRow.id, Text)).where(ExperimentRow.session.in_(threads)),
            select("draft:" + cast(ProposalRow.id, Text)).where(ProposalRow.session.in_(threads)),
        )
        return account.not_in(theirs)

    async def named(self, among: Select[T]) -> T:
        """Return the row whose id is in the address."""
        id = int(self.request.match_info["id"])
        row = await self.reader.scalar(among.where(among.selected_columns.id == id))
        if row is None:
            raise web.HTTPNotFound
        return row

    async def page(self, query: Select[*tuple[Any, ...]], parameter: str = "page") -> Page:
        """Return the page that was asked for. Rows of one column are given as that column."""
        number = self._number(parameter)
        found = await self.reader.execute(query.offset((number - 1) * PAGE_SIZE).limit(PAGE_SIZE + 1))
        rows = [row if len(row) > 1 else row[0] for row in found]
        return Page(rows[:PAGE_SIZE], parameter, number, len(rows) > PAGE_SIZE)

    def page_of(self, rows: Sequence[object], parameter: str) -> Page:
        number = self._number(parameter)
        end = number * PAGE_SIZE
        return Page(rows[end - PAGE_SIZE : end], parameter, number, len(rows) > end)

    def choice(self, parameter: str, among: Sequence[str]) -> str:
        """Return the choice that the address names, or else the first."""
        given = self.request.query.get(parameter, "")
        return given if given in among else among[0]

    @property
    def _is_our_thread(self) -> ColumnElement[bool]:
        in_terminals = [workspace_of(project.settings) for project in self.app.projects.values()]
        return (SessionRow.lane == self.app.worker.lane) | SessionRow.workspace.in_(in_terminals)

    @property
    def _trackers(self) -> list[str]:
        return [project.tracker.address for project in self.app.projects.values()]

    def _number(self, parameter: str) -> int:
        given = self.request.query.get(parameter, "1")
        if not (given.isdecimal() and len(given) < 8 and int(given)):
            raise web.HTTPNotFound
        return int(given)
