"""Cards: what will be filed and where, and a run's questions."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select

from chatbot.dialog.commands.parser import Command
from chatbot.dialog.proposals.model import Planned, Proposal, Status
from chatbot.dialog.session import Session
from chatbot.platforms.chat import Button, Post, Tone
from core.markdown import clip, code, link, literal, split
from core.store.database import Transaction
from core.store.tables import PostRow, ProposalRow
from pipelines.project import Project
from pipelines.runs.outcomes import Wait
from pipelines.runs.queries import state_of
from pipelines.specs import ticket_fields
from pipelines.specs.phase_spec import PHASE_ID
from trackers.tracker import Kind

_ABOVE = "\n\n*The whole text is in the messages above.*"


def decision(target: str) -> tuple[Button, ...]:
    return (
        Button("Approve", f"approve {target}", Tone.PRIMARY),
        Button("Edit", f"edit {target}"),
        Button("Reject", f"reject {target}", Tone.DANGER),
    )


def options(target: str, answers: Sequence[str]) -> list[Button]:
    return [Button(clip(answer, 70), clip(f"answer {target} {answer}", 500)) for answer in answers]


def draft_name(id: int) -> str:
    return f"draft:{id}"


def question_name(run: int, number: int) -> str:
    return f"run:{run}:{number}"


def filed_name(project: Project, ticket: str) -> str:
    return f"filed:{project.name}:{ticket}"


def subject(title: str) -> str:
    """A ticket's title without its phase id, for use after the ticket's number."""
    return re.sub(rf"^{PHASE_ID}: ", "", title)


async def open_to(session: Session, reader: Transaction, verb: str) -> dict[str, Command]:
    """By name, the cards that this word could decide, each with what its button says."""
    kind, found = Wait.PREREQUISITES if verb == "waive" else Wait.APPROVAL, {}
    draft = await reader.get(ProposalRow, session.state.proposal) if session.state.proposal else None
    if kind is Wait.APPROVAL and draft and draft.status == Status.PENDING:
        found[draft_name(draft.id)] = Command(verb, draft=draft.id)
    for row in await session.runs(reader):
        if (question := state_of(row).position.question) and question.kind is kind:
            found[question_name(row.id, question.number)] = Command(verb, run=row.id, question=question.number)
    return found


async def show(session: Session, tx: Transaction, name: str, card: Post) -> None:
    """Show a card as a new message, since a platform tells exactly when that appeared, but not when one was edited.

    Text that does not fit stands whole just above it, and the card holds its start.
    """
    if len(card.text) > session.chat.text_limit:
        await session.say(tx, card.text, name=f"{name} text")
        card = replace(card, text=split(card.text, min(1200, session.chat.text_limit - len(_ABOVE)))[0] + _ABOVE)
    await session.say(tx, card, name=name)


async def missing_text(session: Session, reader: Transaction, name: str) -> list[PostRow]:
    """Return the posts with this card's text that the platform has not taken."""
    missing = select(PostRow).filter_by(session=session.id, platform_id=None)
    return list(await reader.scalars(missing.where(PostRow.name.startswith(f"{name} text")).order_by(PostRow.id)))


def for_proposal(id: int, proposal: Proposal, project: Project, caution: str = "") -> Post:
    first, *slices = proposal.tickets
    text = [first.shown or first.body, *map(in_full, slices)]
    if proposal.changes:
        text = ["## Changed since the last draft", proposal.changes, "## The whole draft", *text]
    if old := proposal.revises:
        text += ["## What changes in the ticket", old.difference]
    repos = dict.fromkeys(each.repo or next(iter(project.repos)) for each in slices or [first])
    is_local = project.tracker.type == "local"
    facts = {
        "Tracker": "local" if is_local else link(proposal.tracker.partition("//")[2], proposal.tracker),
        "Rewrites": link(ticket_fields.reference(old.ticket), old.url) if old else "",
        "Repository": ", ".join(at_commit(name, proposal.commits.get(name)) for name in repos),
        "Label": f"{code(Kind.EPIC)}; {code(Kind.PHASE)} on each slice" if slices else code(first.kind),
        "Run": _start_of(slices) if proposal.starts_run else "when you ask",
        "Similar open tickets": proposal.similar,
        "Warning": f"{proposal.warning} {caution}".strip(),
    }
    approver = clip(" or ".join(map(code, project.settings.approvers)), 300) or "someone"
    return Post(
        "\n\n".join(text),
        title=f"{first.kind.title()}{' ' if first.phase else ': '}{first.title}",
        facts=tuple((label, value) for label, value in facts.items() if value),
        note=f"Nothing is filed until {approver} approves. To correct it, reply.",
        buttons=decision(draft_name(id)),
    )


def in_full(planned: Planned) -> str:
    return f"# {literal(planned.title)}\n\n{ticket_fields.header(planned.repo)}{planned.shown or planned.body}"


def at_commit(repo: str, commit: str | None) -> str:
    return f"{literal(repo)} at {code(commit[:7])}" if commit else literal(repo)


def _start_of(slices: list[Planned]) -> str:
    if not slices:
        return "starts when you approve. Its plan is approved separately."
    first = ", ".join(each.phase for each in slices if each.phase and not each.after)
    later = " A later slice starts once those it requires are merged." if any(each.after for each in slices) else ""
    return f"approving starts {first}.{later} Each plan is approved separately."
