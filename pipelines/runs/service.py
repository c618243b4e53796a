"""Starting and steering runs. Every surface comes through here, in its own transaction, with an allowed person."""

from functools import partial

from sqlalchemy import ColumnElement, Select, select

from agent.budget import extend
from core.errors import Refused
from core.markdown import clip, code, literal
from core.redaction import redact_all
from core.store.database import Database, Transaction, after_commit, lock
from core.store.queue.job import JobName
from core.store.queue.worker import Worker
from core.store.tables import RunRow, WatcherRow
from core.templates import wrap_untrusted
from pipelines.pipeline import EXECUTE, PLAN, role_at
from pipelines.presets import PIPELINES
from pipelines.project import Person, Project
from pipelines.reporting import status_text
from pipelines.runs import events, transitions
from pipelines.runs.commands import RunCommand, parse_run_command
from pipelines.runs.context import approve
from pipelines.runs.events import Event, EventKind
from pipelines.runs.outcomes import Answer, Asker, Ending, Outcome, Wait
from pipelines.runs.queries import runs_of, state_of
from pipelines.runs.state import Position, RunRequest, RunState, TicketSnapshot
from pipelines.runs.status import ACTIVE, AWAITING_PERSON, AWAITING_PREREQUISITES, ENDED, LIVE, PARKED, Input, RunStatus
from pipelines.runs.transitions import answered, close, enqueue, reopen, resume_point
from pipelines.specs import ticket_fields
from pipelines.verification import protected_files
from trackers.tracker import Ticket


async def done_run(db: Database, project: Project, ticket: str) -> RunRow | None:
    """The ticket's latest run, if that did all that was asked."""
    row = await db.first(runs_of(project, ticket).limit(1))
    return row if row and row.status in ENDED and state_of(row).is_done else None


async def work_left(db: Database, project: Project, ticket: Ticket) -> list[Ticket]:
    """The ticket itself, or those of an epic's open slices that are not done: nothing is paid for twice."""
    work = await ticket_fields.work_in(project.tracker, ticket)
    if not (left := [each for each in work if each is ticket or not await done_run(db, project, each.id)]):
        raise Refused("Every open slice of this epic has had its run. To run one again, start it by itself.")
    return left


async def start(
    worker: Worker,
    tx: Transaction,
    project: Project,
    ticket: Ticket,
    pipeline: str,
    by: Person,
    *,
    headless: bool = False,
    thread_link: str | None = None,
) -> tuple[RunRow, bool]:
    """The ticket's one live run, and whether it is new."""
    live = f"{project.tracker.address} {ticket.id}"
    await lock(tx, live)
    if row := await tx.scalar(select(RunRow).where(RunRow.live == live).with_for_update()):
        await adopt(worker, tx, row)
        return row, False
    state = RunState(
        request=RunRequest(
            pipeline=pipeline, headless=headless, requester=by.name, requester_id=by.id, thread_link=thread_link
        ),
        ticket=TicketSnapshot(title=ticket.title, url=ticket.url),
        position=Position(step=PIPELINES[pipeline].names[0]),
    )
    row = RunRow(project=project.name, tracker=project.tracker.address, ticket=ticket.id, lane=worker.lane)
    await transitions.begin(worker, tx, row, state)
    return row, True


async def adopt(worker: Worker, tx: Transaction, row: RunRow) -> None:
    """Take over a run that was left in the middle by a command or a server that is gone."""
    if row.status in ACTIVE and not await worker.is_served(tx, row.lane):
        await enqueue(worker, tx, row, state_of(row), Input.ADOPT)


async def go_headless(worker: Worker, tx: Transaction, project: Project, run: int, by: Person) -> None:
    """The operator approves the plan of a run that was started without `--headless`, if it is waiting for that."""
    row = await tx.get_one(RunRow, run, with_for_update=True)
    if row.status == RunStatus.AWAITING_APPROVAL and not state_of(row).planning.approved_digest:
        await tell(worker, tx, project, run, RunCommand.APPROVE, by)


async def watch(worker: Worker, tx: Transaction, row: RunRow, job: JobName, address: str) -> None:
    """Have a job in this lane told of the run's events, from its open question on."""
    if await tx.get(WatcherRow, (row.id, job, address)) is None:
        question = state_of(row).position.question
        cursor = (question.number if question else row.events) - 1
        tx.add(WatcherRow(run=row.id, job=job, address=address, lane=worker.lane, cursor=cursor))
        await worker.enqueue(tx, job, f"{row.id} {address}")


async def tell(
    worker: Worker, tx: Transaction, project: Project, run: int, text: str, by: Person, *, about: int | None = None
) -> None:
    """Act on a person's words: a command, or else a message for the run. Refused, saying why, if they do nothing.

    `about` is the number of the question that the person had before them, where the surface knows it.
    """
    word, rest = parse_run_command(text)
    if word is None or (word is RunCommand.APPROVE and rest):  # "approve, but…" is a correction
        return await send_message(worker, tx, run, text, by.name, about=about)
    row = await tx.get_one(RunRow, run, with_for_update=True)
    state, name = state_of(row), literal(by.name)
    if word is RunCommand.STOP:
        return await stop(worker, tx, project, row, f"Stopped by {name}.")
    if word in (RunCommand.RETRY, RunCommand.EXTEND):
        await _retry(worker, tx, project, row, state, by, is_extending=word is RunCommand.EXTEND)
        if rest:
            await send_message(worker, tx, run, rest, by.name)
        return None
    _require(row, state, Wait.PREREQUISITES if word is RunCommand.WAIVE else Wait.APPROVAL, about)
    if word is RunCommand.REJECT:
        if rest:  # the planner reads it when the run is tried again
            await events.record(worker, tx, row, [_message(rest, by.name)])
        state.position.ending = Ending(outcome=Outcome.REJECTED, why=f"{name} rejected the plan.", resume_at=PLAN)
        return await close(worker, tx, row, state, project.settings)
    if word is RunCommand.APPROVE:
        _require_right_to_ci(project, row, state, by)
        tx.add(approve(state, row.id, project.name, by))
    state.ticket.waived |= word is RunCommand.WAIVE
    return await enqueue(worker, tx, row, state, Input.RESUME, answered(state, f"{word.title()}d by {name}."))


async def send_message(
    worker: Worker, tx: Transaction, run: int, text: str, author: str | None, *, about: int | None = None
) -> None:
    """Answer a waiting run, reach a working one in its next round, or follow up on a finished one.

    A text with no author is our own, and answers nothing.
    """
    row = await tx.get_one(RunRow, run, with_for_update=True)
    state = state_of(row)
    message = _message(text, author)
    if about is not None and not (state.position.question and state.position.question.number == about):
        raise Refused("That question has been answered already.")
    if row.status in ENDED:
        if not state.is_approved:
            raise Refused(f"Run {row.id} has ended. Say `retry` to take it up again.")
        if state.work.delivery.pull:
            state.inbox.note("coder", "Your work was pushed for review. Act on what follows, and end by answering it.")
        await reopen(worker, tx, row, state, EXECUTE, message)
    elif author and row.status == RunStatus.AWAITING_APPROVAL:
        await enqueue(
            worker, tx, row, state, Input.RESUME, message, answered(state, f"{literal(author)} asked for changes.")
        )
    elif author and state.position.question and row.status == RunStatus.AWAITING_ANSWER:
        if state.position.question.asked_by is Asker.MODEL:  # the roles that come later would not know what "yes" means
            state.inbox.answers.append(
                Answer(question=state.position.question.in_full, text=redact_all(text), author=author)
            )
            message.text = f"{wrap_untrusted(state.position.question.in_full, 'question_to_the_team')}\n{message.text}"
        await enqueue(worker, tx, row, state, Input.RESUME, message, answered(state, f"Answered by {literal(author)}."))
    else:
        await events.record(worker, tx, row, [message])


def _message(text: str, author: str | None) -> Event:
    return Event(
        kind=EventKind.MESSAGE,
        text=wrap_untrusted(text, "message", author=author) if author else text,
        remark=clip(redact_all(f"{author}: {text}"), 600) if author else text.partition("\n")[0],
    )


async def stop(worker: Worker, tx: Transaction, project: Project, row: RunRow, why: str) -> None:
    if row.status in ENDED:
        raise Refused(f"Run {row.id} has already ended.")
    if row.status in PARKED or not await worker.is_served(tx, row.lane):
        state = state_of(row)
        state.position.ending = Ending(outcome=Outcome.CANCELLED, why=why, resume_at=resume_point(state))
        await close(worker, tx, row, state, project.settings)
    else:
        transitions.request_stop(row, why)
        after_commit(tx, partial(worker.nudge, f"run:{row.id}"))


async def recheck_prerequisites(worker: Worker, tx: Transaction, project: Project, *only: ColumnElement[bool]) -> None:
    """Have waiting slices look again. One that still waits for the same things says nothing."""
    for row in (await tx.scalars(waiting_slices(project).where(*only).with_for_update())).all():
        if row.status in PARKED or not await worker.is_served(tx, row.lane):
            await enqueue(worker, tx, row, state_of(row), Input.RECHECK)


def waiting_slices(project: Project) -> Select[RunRow]:
    """Also those that are looking again just now, since the process that was to look may have gone."""
    return runs_of(project).where(RunRow.status.in_(AWAITING_PREREQUISITES))


def _require(row: RunRow, state: RunState, kind: Wait, about: int | None) -> None:
    if row.status == RunStatus.STOPPING or not (state.position.question and state.position.question.kind is kind):
        raise Refused(f"Run {row.id} is not waiting for {kind}: it is {status_text.standing(row, state)}.")
    if about is not None and about != state.position.question.number:
        raise Refused(f"That was for an earlier version. Run {row.id} has asked again since; answer that.")


def _require_right_to_ci(project: Project, row: RunRow, state: RunState, by: Person) -> None:
    assert state.planning.plan
    paths = protected_files.ci_files(state.planning.plan.paths)
    if not paths or project.may_approve_ci(by):
        return
    ways = f"The operator can run `threadsmith runs answer {row.id} approve`."
    if project.settings.has_triggers:
        ways += " A writer on the tracker can comment `approve` on the ticket."
    raise Refused(
        f"This plan changes CI files ({clip(', '.join(map(code, paths)), 500)}), which run with the repository's "
        f"secrets, so it is not approved. {ways} To approve such plans here, {code(by.id)} has to be listed under "
        "`approvers`. You can still reject the plan, or say what to change."
    )


async def _retry(
    worker: Worker, tx: Transaction, project: Project, row: RunRow, state: RunState, by: Person, *, is_extending: bool
) -> None:
    ending = None if row.status in LIVE else state.position.ending
    if is_extending:
        if not (ending and ending.account):
            raise Refused(f"Run {row.id} has not reached a money limit.")
        extend(tx, project.name, ending.account, project.settings.agent.budget.usd_per_run, by.id)
    if ending:
        if state.is_done:
            raise Refused(f"Run {row.id} is done. To change its pull request, say what should be different.")
        if ending.resume_at == EXECUTE or ending.outcome in (Outcome.ROUND_LIMIT, Outcome.REJECTED):
            state.inbox.note(
                role_at(ending.resume_at),
                f"This run ended ({ending.outcome}). {ending.why}\n\nYou are asked to try again.",
            )
        await reopen(worker, tx, row, state, ending.resume_at)
    elif row.status == RunStatus.AWAITING_APPROVAL:
        raise Refused(
            f"Run {row.id} is waiting for its plan to be approved. Approve it, reject it or say what to change."
        )
    elif row.status in PARKED or not await worker.is_served(tx, row.lane):
        if state.position.question and state.position.question.asked_by is Asker.MODEL:
            state.inbox.note(role_at(state.position.step), "Nobody has an answer. Go on with your best judgement.")
        input = Input.RESUME if row.status in AWAITING_PERSON else Input.ADOPT
        if row.status in AWAITING_PREREQUISITES:
            input = Input.RECHECK
        await enqueue(worker, tx, row, state, input, answered(state, f"{literal(by.name)} asked to try again."))
    else:
        raise Refused(f"Run {row.id} is {status_text.standing(row, state)}.")
