"""A command given outside any thread belongs in one: a new one, or one that the caller has open in that channel."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from sqlalchemy import select

from chatbot.dialog.commands import open_cards, runs
from chatbot.dialog.commands.parser import Command
from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.posts.delivery import post_once
from chatbot.dialog.posts.writer import PostWriter
from chatbot.dialog.proposals import lifecycle
from chatbot.dialog.session import Session, said_in
from chatbot.platforms.chat import Button, Message, Post, Thread
from core.errors import Refused
from core.markdown import clip, code, link, literal
from core.store.database import Transaction
from core.store.tables import MessageRow, SessionRow
from pipelines.runs.status import LIVE

OPEN_DAYS = 14
MAX_THREADS = 100
MAX_CHOICES = 10
_NONE = {
    "create-phase": "is open. Start one: `/create-phase what you have in mind`.",
    "execute-phase": "has filed a ticket. Name one: `/execute-phase 12`.",
    "status": "has anything going on.",
}


async def forward(
    session: Session, said: IncomingMessage, command: Command, deliver: Callable[[Message], Awaitable[None]]
) -> None:
    """Hand the command to its thread through `deliver`, or ask which thread is meant."""

    async def send_to(thread: Thread) -> None:
        text = f"/{command.verb} {command.rest}".strip()
        message = replace(said.message, thread=thread, text=text, pressed_on=None)
        await deliver(message)

    reply: Post | None = None
    if command.rest:
        root = f"{literal(said.person.name)}: {code('/' + command.verb)} {clip(command.rest, 2000)}"
        id = await post_once(session, f"root:{said.row.id}", Post(root))
        await send_to(replace(session.thread, id=id, route=""))
    else:
        threads, is_clear = await _threads_for(session, said, command)
        if is_clear:
            await send_to(threads[0].thread)
            reply = Post(f"I will answer in {await _link(threads[0])}.")
        elif command.verb in ("approve", "reject"):
            listing = "\n".join([f"- {await _link(each)}" for each in threads])
            reply = Post(f"I cannot tell which card you mean. Use the buttons on it:\n\n{listing}")
        else:
            buttons = [Button(await _topic(each), f"{command.verb} thread:{each.id}") for each in threads]
            reply = Post("You have several threads open here. Which one?", buttons=tuple(buttons))
    async with session.transaction(said.row) as tx:
        if reply:
            await PostWriter(session, tx).say(reply)


async def _threads_for(session: Session, said: IncomingMessage, command: Command) -> tuple[list[Session], bool]:
    """Return the caller's threads in which the command would do something, and whether just one can be meant."""
    here = session.thread
    since = time.time() - OPEN_DAYS * 86400
    theirs = select(MessageRow.session).where(MessageRow.author == said.person.id, MessageRow.received > since)
    query = select(SessionRow).filter_by(platform=here.platform, workspace=here.workspace, channel=here.channel)
    query = query.where(SessionRow.id == command.thread if command.thread else SessionRow.id.in_(theirs))
    rows = await session.db.all(query.order_by(SessionRow.id.desc()).limit(MAX_THREADS))
    sessions = [Session(session.worker, session.chat, row, session.run_service) for row in rows]
    threads = [each for each in sessions if each.state.project]
    async with session.db.reading() as reader:
        fitting = [each for each in threads if await _applies(command.verb, each, reader)]
    if command.verb == "create-phase":
        fitting = [each for each in fitting if not each.state.filed or each.state.phase_ids] or fitting
    if not fitting:
        raise Refused(f"No thread of yours here {_NONE.get(command.verb, f'has anything to {command.verb}.')}")
    # A card in an older thread may be a forgotten one.
    is_in_view = command.verb not in ("approve", "reject") or fitting[0] is threads[0]
    return fitting[:MAX_CHOICES], len(fitting) == 1 and is_in_view


async def _applies(verb: str, thread: Session, reader: Transaction) -> bool:
    state = thread.state
    if verb == "execute-phase":
        return bool(state.filed)
    if verb == "create-phase":
        return bool(state.commits or state.turn or state.interrupted_turn)
    if verb in ("approve", "reject"):
        return bool(await open_cards.open_to(thread, reader, verb))
    rows = await thread.runs(reader)
    is_busy = bool(state.turn or state.filing or any(row.status in LIVE for row in rows))
    has_stopped = bool(
        state.interrupted_turn or await lifecycle.unfinished(thread, reader) or any(map(runs.has_failed, rows))
    )
    if verb == "status":
        return is_busy or has_stopped or bool(await open_cards.open_to(thread, reader, "approve"))
    return is_busy if verb == "stop" else has_stopped


async def _topic(session: Session) -> str:
    async with session.db.reading() as reader:
        return (await said_in(reader, [session.id]))[session.id].topic or "A thread with no text"


async def _link(session: Session) -> str:
    return link(f"“{await _topic(session)}”", await session.link() or "")
