"""Carries out the buttons of an experiment."""

import re
from collections.abc import Mapping

from chatbot.dialog.permissions import IncomingMessage
from chatbot.dialog.posts import experiment_reports
from chatbot.dialog.posts.writer import PostWriter
from chatbot.dialog.session import Session
from core.errors import Refused
from core.store.database import Transaction
from core.store.tables import ExperimentRow
from pipelines.experiments import service
from pipelines.experiments.state import Status
from pipelines.project import Project

_PRESS = re.compile(r"(?P<verb>start|reject|stop|retry|extend) (?P<id>\d{1,9})")


async def carry_out(session: Session, tx: Transaction, project: Project, said: IncomingMessage, words: str) -> None:
    said.require_approver(project)
    pressed = _PRESS.fullmatch(words)
    row = await tx.get(ExperimentRow, int(pressed["id"]), with_for_update=True) if pressed else None
    if not (pressed and row and row.session == session.id and row.project == project.name):
        raise Refused("That experiment is not of this thread's project any more, so nothing happened.")
    worker = session.worker
    match pressed["verb"]:
        case "start":
            await service.start(worker, tx, row, said.person)
        case "reject":
            await service.reject(worker, tx, row, said.person)
        case "stop":
            await service.stop(worker, tx, row, said.person)
        case "retry":
            await service.resume(worker, tx, row, said.person)
        case "extend":
            await service.resume(worker, tx, row, said.person, project.settings.agent.budget.usd_per_run)
    await PostWriter(session, tx).disable_pressed_card(said.message)


async def stop_all(session: Session, tx: Transaction, projects: Mapping[str, Project], said: IncomingMessage) -> bool:
    """Stop the thread's running experiments, and return whether there were any."""
    running = await experiment_reports.of_thread(session, tx, Status.RUNNING)
    for row in running:
        await tx.refresh(row, with_for_update=True)
        if row.project in projects:
            said.require_approver(projects[row.project])
        await service.stop(session.worker, tx, row, said.person)
    return bool(running)
