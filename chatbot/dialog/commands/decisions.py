"""Carries out what people do with a decision: approve, correct or reject its card, agree, record it or forget it."""

import time

from chatbot.dialog.memory import decisions, forgetting, keeping
from chatbot.dialog.memory.model import Standing, decision_in
from chatbot.dialog.partner.turn import begin
from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.posts.writer import PostWriter
from chatbot.dialog.session import Session
from chatbot.platforms.chat import Button, Post, Tone
from core.errors import Refused
from core.markdown import literal
from core.store.database import Transaction
from core.store.tables import ApprovalRow, MemoryRow
from pipelines.project import Project

_RECORD = (
    "{name} asks for decision {id} as an architecture decision record. Recall it by its id. Follow the folder, "
    "numbering and form of the repository's records, or else use docs/adr/0001-title.md with Status, Context, Decision "
    "and Consequences. Propose a phase that adds only that file, and put all that it must say in the step."
)


async def carry_out(
    session: Session, tx: Transaction, project: Project, said: IncomingMessage, verb: str, id: int
) -> None:
    if verb in ("approve", "reject", "forget"):
        said.require_approver(project)
    if verb in ("approve", "reject", "edit"):
        await _decide(session, tx, project, said, verb, id)
        return
    row = await decisions.made_here(session, tx, project.name, id)
    await tx.refresh(row, with_for_update=True)
    name = said.person.name
    if verb == "forget":
        await forgetting.drop(tx, row)
        session.state.news.append(f"{name} had decision {id} forgotten. It no longer holds.")
        await PostWriter(session, tx).disable_buttons(_receipt_name(id))
        await PostWriter(session, tx).say(f"I have forgotten decision {id}. Its thread and any tickets remain.")
    elif row.standing != Standing.KEPT:
        raise Refused(f"Decision {id} no longer holds, so nothing happened.")
    elif verb == "agree":
        decision = decision_in(row)
        if said.person.id not in (person.id for person in decision.agreed):
            decision.agreed.append(said.person)
        row.body = decision.model_dump_json()
        await _show_receipt(session, tx, row)
    else:
        session.state.news.append(_RECORD.format(name=name, id=id))
        await begin(session, tx, said, must_propose=True)


async def _decide(
    session: Session, tx: Transaction, project: Project, said: IncomingMessage, verb: str, id: int
) -> None:
    row = await decisions.proposed(session, tx)
    if row is None or row.id != id or row.project != project.name:
        raise Refused("That card is no longer open, so nothing happened.")
    person = said.person
    name = literal(person.name)
    writer = PostWriter(session, tx)
    if verb == "edit":
        await decisions.withdraw(session, tx, f"{name} is correcting this.")
        await writer.say(f"What should change? {session.how_to_reply}.")
    elif verb == "reject":
        await decisions.withdraw(session, tx, f"Rejected by {name}.")
        session.state.news.append(f"{person.name} rejected the proposed decision.")
        await writer.say("Rejected, and nothing was kept.")
    else:
        decision = decision_in(row)
        decision.agreed = [person]
        row.created = time.time()
        await keeping.keep(tx, row, decision)
        tx.add(ApprovalRow(project=project.name, subject=decisions.card_name(id), what="decision", person=person.id))
        session.state.news.append(f"{person.name} approved the proposed decision. It is kept as decision {id}.")
        await writer.disable_buttons(decisions.card_name(id), f"Approved by {name}.")
        await _show_receipt(session, tx, row)


async def _show_receipt(session: Session, tx: Transaction, row: MemoryRow) -> None:
    target = decisions.card_name(row.id)
    buttons = (
        Button("I agree too", f"agree {target}"),
        Button("Add to the repository", f"record {target}"),
        Button("Forget", f"forget {target}", Tone.DANGER),
    )
    text = f"Kept as decision {row.id}. {decision_in(row).who_agreed}"
    await PostWriter(session, tx).say(Post(text, buttons=buttons), name=_receipt_name(row.id))


def _receipt_name(id: int) -> str:
    return f"kept:{id}"
