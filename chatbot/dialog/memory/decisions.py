"""The design partner proposes a decision on a card. Nothing is kept until a person approves it."""

import secrets
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from agent.tools import Effect, MethodToolset, tool
from chatbot.dialog.memory import forgetting
from chatbot.dialog.memory.model import THREAD, Decision, Standing, decision_in
from chatbot.dialog.posts import cards
from chatbot.dialog.posts.writer import PostWriter
from chatbot.dialog.session import Session, thread_of
from chatbot.platforms.chat import Post
from core.errors import Refused
from core.markdown import clip, literal
from core.redaction import redact_all
from core.store.database import Transaction
from core.store.tables import MemoryRow, SessionRow

Line = Annotated[str, Field(pattern=r"\S", max_length=1000)]


class DecisionTools(MethodToolset):
    def __init__(self, session: Session, project: str) -> None:
        self._session = session
        self._project = project
        self.decision: Decision | None = None

    @tool(Effect.ENDS)
    async def propose_decision(
        self,
        decision: Line,
        reasons: Annotated[list[Line], Field(min_length=1, max_length=10)],
        turned_down: Annotated[tuple[Line, ...], Field(max_length=10, description="Each option, and why not.")] = (),
        replaces: Annotated[int, Field(ge=0, lt=10**9)] = 0,
    ) -> str:
        """Show the team a card that keeps what they have decided, for later threads. It files no ticket. `replaces`
        is the id of an earlier decision that no longer holds."""
        if replaces:
            async with self._session.db.reading() as reader:
                old = await made_here(self._session, reader, self._project, replaces)
            if old.standing != Standing.KEPT:
                raise Refused(f"Decision {replaces} has been replaced already.")
        self.decision = Decision(
            what=redact_all(decision),
            reasons=list(map(redact_all, reasons)),
            turned_down=list(map(redact_all, turned_down)),
            replaces=replaces or None,
        )
        return "The card is shown. Nothing is kept unless a person approves it."


def card_name(id: int) -> str:
    return f"decision:{id}"


async def made_here(session: Session, reader: Transaction, project: str, id: int) -> MemoryRow:
    """Return a decision of this conversation. Only there can it be changed, in sight of those who made it."""
    row = await reader.get(MemoryRow, id)
    if row and row.name != THREAD and row.project == project and row.standing in (Standing.KEPT, Standing.REPLACED):
        there = thread_of(await reader.get_one(SessionRow, row.session))
        here = session.thread
        if (there.platform, there.workspace, there.channel) == (here.platform, here.workspace, here.channel):
            return row
    raise Refused(f"This conversation has no decision {id}. One is changed only in the channel where it was made.")


async def offer(session: Session, tx: Transaction, project: str, decision: Decision) -> None:
    await withdraw(session, tx, "Replaced by a newer card.")
    facts = {}
    if decision.replaces:
        old = await tx.get(MemoryRow, decision.replaces)
        if old and old.body:  # it may have been forgotten during the turn
            facts["Replaces"] = literal(f"Decision {old.id}: {clip(decision_in(old).what, 200)}")
    row = MemoryRow(session=session.id, project=project, name=secrets.token_hex(8), standing=Standing.PROPOSED)
    row.body = decision.model_dump_json()
    tx.add(row)
    await tx.flush()
    card = Post(
        decision.text,
        title="Decision",
        facts=tuple(facts.items()),
        note="Approving keeps this for later threads, and files nothing. To correct it, reply.",
        buttons=cards.decision(card_name(row.id)),
    )
    await PostWriter(session, tx).show_card(card_name(row.id), card)


async def proposed(session: Session, reader: Transaction) -> MemoryRow | None:
    return await reader.scalar(select(MemoryRow).filter_by(session=session.id, standing=Standing.PROPOSED))


async def withdraw(session: Session, tx: Transaction, why: str) -> None:
    """Close the thread's open decision card, if it has one."""
    row = await proposed(session, tx)
    if row:
        await forgetting.drop(tx, row)
        await PostWriter(session, tx).disable_buttons(card_name(row.id), f"{why} It was not kept.")
