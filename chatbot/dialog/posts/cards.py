"""Gives cards their buttons, and posts the names under which they are stored."""

import re
from collections.abc import Sequence

from sqlalchemy import select

from chatbot.dialog.session import Session
from chatbot.platforms.chat import Button, Tone
from core.markdown import clip
from core.store.database import Transaction
from core.store.tables import PostRow
from pipelines.project import Project
from pipelines.specs.phase_spec import PHASE_ID


def decision(target: str) -> tuple[Button, ...]:
    return (
        Button("Approve", f"approve {target}", Tone.PRIMARY),
        Button("Edit", f"edit {target}"),
        Button("Reject", f"reject {target}", Tone.DANGER),
    )


def options(target: str, answers: Sequence[str]) -> list[Button]:
    return [Button(clip(answer, 70), clip(f"answer {target} {answer}", 500)) for answer in answers]


def proposal_name(id: int) -> str:
    return f"draft:{id}"


def turn_name(upto: int) -> str:
    """Return the name of a turn's placeholder, which its answer replaces."""
    return f"turn:{upto}"


def question_name(run: int, number: int) -> str:
    return f"run:{run}:{number}"


def filed_name(project: Project, ticket: str) -> str:
    return f"filed:{project.name}:{ticket}"


def subject(title: str) -> str:
    """Return a ticket's title without its phase id, for use after the ticket's number."""
    return re.sub(rf"^{PHASE_ID}: ", "", title)


async def missing_text(session: Session, reader: Transaction, name: str) -> list[PostRow]:
    """Return the posts with this card's text that the platform has not taken."""
    missing = select(PostRow).filter_by(session=session.id, platform_id=None)
    return list(await reader.scalars(missing.where(PostRow.name.startswith(f"{name} text")).order_by(PostRow.id)))
