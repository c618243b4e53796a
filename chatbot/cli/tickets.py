"""The `tickets` commands create, list, show and comment on tickets, on any tracker."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar
from uuid import uuid4

import typer

from chatbot.cli.options import ConfigOption, JsonOption, ProjectOption, RepoOption, print_json, say
from chatbot.config import Config, load_config
from core.errors import ConfigError, Unclear
from pipelines.specs.ticket_fields import look_up, reference
from trackers.providers import LOCAL, tracker_for
from trackers.tracker import Comment, Kind, NewTicket, Query, Ticket, Tracker

if TYPE_CHECKING:
    from core.store.database import Database

T = TypeVar("T")
tickets = typer.Typer()
TicketId = Annotated[str, typer.Argument(metavar="N", help="Its number, key or address.")]


@tickets.command()
def create(
    title: Annotated[str, typer.Option()],
    body: Annotated[str, typer.Option(help="Markdown.")] = "",
    label: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    config: ConfigOption = None,
    project: ProjectOption = None,
    repo: RepoOption = None,
    as_json: JsonOption = False,
) -> None:
    """File a ticket."""
    draft = NewTicket(
        title, body, tuple(label or ()), next((kind for kind in Kind if kind in (label or ())), Kind.TASK)
    )

    async def file(tracker: Tracker, db: "Database | None") -> Ticket:
        from core.store.outbox import InDoubt, Outbox
        from trackers.writing import file_once

        assert db
        tracker.check(draft)
        try:
            key = uuid4().hex
            return await file_once(Outbox(db, key), f"command:{key}", tracker, draft)
        except InDoubt as error:
            raise InDoubt(
                f"The ticket may or may not have been filed. {error} Look before you file it again."
            ) from None

    ticket = _with_tracker(load_config(config).only(project, repo), file, needs_database=True)
    if as_json:
        print_json(_data(ticket))
    else:
        say(f"Filed {_heading(ticket)}")


@tickets.command("list")
def list_tickets(
    config: ConfigOption = None, project: ProjectOption = None, repo: RepoOption = None, as_json: JsonOption = False
) -> None:
    """List the open tickets, by number."""
    found = _with_tracker(load_config(config).only(project, repo), lambda tracker, _: tracker.search(Query()))
    found.sort(key=lambda ticket: ticket.order)
    if as_json:
        print_json([_data(each) for each in found])
    else:
        say("\n".join(map(_line, found)) or "No ticket is open.")


@tickets.command()
def show(
    ticket: TicketId,
    config: ConfigOption = None,
    project: ProjectOption = None,
    repo: RepoOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a ticket and its comments."""

    async def read(tracker: Tracker, _: object) -> None:
        found = await look_up(tracker, ticket)
        comments = await tracker.comments(found.id)
        if as_json:
            told = [
                {"id": c.id, "author": c.author.id, "body": c.body, "created": c.created.isoformat()} for c in comments
            ]
            print_json(_data(found) | {"comments": told})
        else:
            said = [f"--- {_speaker(c)}, {c.created:%F %R}\n{c.body}" for c in comments]
            say("\n\n".join([_heading(found), found.body, *said]))

    _with_tracker(load_config(config).only(project, repo), read)


@tickets.command()
def comment(
    ticket: TicketId,
    text: str,
    config: ConfigOption = None,
    project: ProjectOption = None,
    repo: RepoOption = None,
    as_json: JsonOption = False,
) -> None:
    """Comment as the token's owner. It counts as that person's words, not as a notice of ours."""
    if not text.strip():
        raise ConfigError("The comment is empty.")

    async def write(tracker: Tracker, _: object) -> None:
        found = await look_up(tracker, ticket)
        try:
            id = await tracker.comment(found.id, text, None)
        except Unclear as error:
            raise Unclear(f"The comment may or may not have been added. {error}") from None
        if as_json:
            print_json({"id": id, "ticket": found.id})
        else:
            say(f"Commented on {reference(found.id)}.")

    _with_tracker(load_config(config).only(project, repo), write)


def _with_tracker(
    config: Config, act: Callable[[Tracker, "Database | None"], Awaitable[T]], *, needs_database: bool = False
) -> T:
    async def connected() -> T:
        if not needs_database and config.sole.tracker.type != LOCAL:
            return await act(tracker_for(config.sole.tracker, None), None)
        from core.store.database import Database  # slow to import

        async with Database() as db:
            return await act(tracker_for(config.sole.tracker, db), db)

    return asyncio.run(connected())


def _data(ticket: Ticket) -> dict[str, object]:
    return {name: getattr(ticket, name) for name in ("id", "url", "title", "body", "labels", "status", "is_open")}


def _line(ticket: Ticket) -> str:
    line = f"{reference(ticket.id)}  {ticket.title}"
    if ticket.labels:
        line += f"  [{', '.join(ticket.labels)}]"
    return line


def _heading(ticket: Ticket) -> str:
    """Return the ticket's line and address. A local ticket has no page to open."""
    if ticket.url.startswith("http"):
        return f"{_line(ticket)}\n{ticket.url}"
    return _line(ticket)


def _speaker(comment: Comment) -> str:
    if comment.mark:
        return f"Threadsmith, as {comment.author.name}"
    return comment.author.name
