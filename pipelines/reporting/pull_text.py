"""Opens and updates a run's pull request. A title or a description that a person has edited is left alone."""

import logging
import re
from dataclasses import replace

from core.errors import Refused, ThreadsmithError, Unavailable
from core.hashing import digest
from core.markdown import INVISIBLE, clip, link, split
from core.redaction import redact_all
from core.store.database import Database
from core.store.dedupe import is_handled, mark_handled
from pipelines.conventions import commits, pull_template
from pipelines.project import Repo
from pipelines.reporting import run_record
from pipelines.runs import target
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome
from pipelines.runs.state import RunState
from pipelines.specs.ticket_fields import reference
from trackers.code_host import PullDraft, PullRequest, PullState
from trackers.markdown_body import incoming, outgoing, outgoing_title
from trackers.writing import comment_once

_CONTINUED = "\n\n*Continued in a comment.*"
_NOT_OVERWRITTEN = "*The description is left as it is. This is the report for the latest commit.*\n\n"
_RED_CI = re.compile(r"\A\*\*CI is red\b.*\n\n")
log = logging.getLogger(__name__)


def _title(subject: str, outcome: Outcome, *, is_plain: bool = True) -> str:
    """Return the title, which names any outcome but success. A repository's own style keeps the title's start."""
    subject = redact_all(subject)
    if outcome is Outcome.SUCCESS:
        return clip(subject, 200)
    if is_plain:
        return clip(f"[{outcome}] {subject}", 200)
    return f"{clip(subject, 170)} [{outcome}]"


async def _description(run: RunContext) -> str:
    template = pull_template.template_of(await run.worktree.base())
    ticket = link(reference(run.ticket), run.state.ticket.url)
    text = pull_template.fill(template, await run_record.report(run, "pull_request.md"), ticket)
    if (run.project.tracker.type, run.repo.host.type) == ("azure_devops", "github"):
        text += f"\n\nAB#{run.ticket}"  # by this the Azure Boards app links the work item
    return text


async def open_or_update(run: RunContext, commit: str, outcome: Outcome) -> None:
    """Bring the pull request up to date with a commit that was pushed. Work that fell short is a draft."""
    state = run.state
    host = run.repo.host
    body, *rest = _pieces(await _description(run), host.description_limit)
    base = target.branch_of(run.repo, state)
    style = await commits.style(run)
    title = _title(commits.subject(run, style), outcome, is_plain=style.is_plain)
    is_draft = not outcome.is_successful
    draft = PullDraft(state.work.branch.name, base, title, body, is_draft, ticket_url=state.ticket.url)
    pull, sent = await _publish(run, draft)
    if sent.keeps_body:
        rest = [f"{_NOT_OVERWRITTEN}{body}", *rest]
    for number, piece in enumerate(rest):
        await comment_once(run.outbox, f"{run.budget_key}:{commit}:description:{number}", host, pull.id, piece)
    if not (draft.is_draft or sent.is_draft):
        await _ask_reviewers(run, pull.id)
    state.work.delivery.pull = replace(pull, head=commit, is_draft=draft.is_draft)


async def note_ci(db: Database, repo: Repo, state: RunState, pull: PullRequest, red: str) -> None:
    """Say at the top of the description that the jobs named in `red` fail, or take that away if it is empty."""
    shown = await repo.host.text(pull.id)
    if shown is None or not await is_handled(db, _key(repo, state, shown.body)):
        return
    before, _ = incoming(shown.body)
    body = _RED_CI.sub("", before)
    if red:
        line = f"**CI is red in {red}.** What follows is about Threadsmith's own checks."
        if len(line) + len(body) > repo.host.description_limit:
            line = "**CI is red.**"
        body = f"{line}\n\n{body}"
    if body == before:
        return
    async with db.transaction() as tx:
        await mark_handled(tx, _key(repo, state, outgoing(body, None)))
    draft = PullDraft(state.work.branch.name, pull.base, shown.title, body, pull.is_draft, keeps_title=True)
    try:
        await repo.host.update(pull.id, draft)
    except Refused as error:
        log.warning("Could not note the state of CI in pull request %s. %s", pull.id, error)


async def _ask_reviewers(run: RunContext, pull: str) -> None:
    """Ask the configured reviewers, once. Asking anew would call back those who have reviewed."""
    asked = f"reviewers:{run.repo.url} {pull}"
    if not run.settings.reviewers or await is_handled(run.db, asked):
        return
    for reviewer in run.settings.reviewers:  # one at a time, since an objection to one would cost them all
        try:
            await run.repo.host.ask_to_review(pull, reviewer)
        except ThreadsmithError as error:
            log.warning("Could not ask %s to review pull request %s. %s", reviewer, pull, error)
            if isinstance(error, Unavailable):  # the next push asks again
                return
    async with run.db.transaction() as tx:
        await mark_handled(tx, asked)


def _pieces(description: str, limit: int) -> list[str]:
    """Split a description into what the host takes and the comments that continue it. Its summary comes first."""
    if len(description) <= limit:
        return [description]
    first, *rest = split(description, limit - len(_CONTINUED))
    return [first + _CONTINUED, *split("\n\n".join(rest), 30_000)]


async def _publish(run: RunContext, draft: PullDraft) -> tuple[PullRequest, PullDraft]:
    """Open or update the pull request. Returns it, and the draft as it was sent."""
    host = run.repo.host
    await _remember(run, draft)
    pull = await host.find(draft.branch)
    if pull is None or pull.state is not PullState.OPEN:
        return await host.open(draft), draft
    if run.state.work.delivery.pull and run.state.work.delivery.pull.is_draft == draft.is_draft:
        draft = replace(draft, is_draft=pull.is_draft)  # if these differ, a person has changed it
    shown = await host.text(pull.id)
    if shown:
        if not await _is_ours(run, shown.title):
            draft = replace(draft, title=shown.title, keeps_title=True)
        draft = replace(draft, keeps_body=not await _is_ours(run, shown.body))
    await host.update(pull.id, draft)
    return pull, draft


async def _remember(run: RunContext, draft: PullDraft) -> None:
    """Record our texts before they are sent, so that an interrupted write is not taken for a person's edit."""
    texts = [outgoing_title(draft.title), outgoing(draft.body, None)]
    if run.state.work.delivery.delivered_as:  # version 0.1.0 recorded no texts, but its title is known
        texts.append(outgoing_title(_title(run.state.ticket.title, run.state.work.delivery.delivered_as)))
    async with run.db.transaction() as tx:
        for text in texts:
            await mark_handled(tx, _key(run.repo, run.state, text))


async def _is_ours(run: RunContext, text: str) -> bool:
    return await is_handled(run.db, _key(run.repo, run.state, text))


def _key(repo: Repo, state: RunState, text: str) -> str:
    """Name a text by its words, since hosts trim it and change its line ends."""
    words = text.replace(INVISIBLE, "").split()
    return f"pull-text:{digest(repo.url, state.work.branch.name, ' '.join(words))}"
