"""Writes a pull request's title and description, except where a person has edited them."""

from dataclasses import replace

from core.hashing import digest
from core.markdown import INVISIBLE, clip
from core.redaction import redact_all
from core.store.dedupe import is_handled, mark_handled
from pipelines.runs.context import RunContext
from pipelines.runs.outcomes import Outcome
from pipelines.runs.state import RunState
from trackers.code_host import PullDraft, PullRequest, PullState
from trackers.markdown_body import outgoing, outgoing_title


def title_for(state: RunState, outcome: Outcome) -> str:
    title = state.ticket.title if outcome is Outcome.SUCCESS else f"[{outcome}] {state.ticket.title}"
    return clip(redact_all(title), 200)


async def publish(run: RunContext, draft: PullDraft) -> tuple[PullRequest, PullDraft]:
    """Open or update the pull request. Returns it, and the draft as it was sent."""
    host = run.repo.host
    await _remember(run, draft)
    pull = await host.find(draft.branch)
    if pull is None or pull.state is not PullState.OPEN:
        return await host.open(draft), draft
    if run.state.work.delivery.pull and run.state.work.delivery.pull.is_draft == draft.is_draft:
        draft = replace(draft, is_draft=pull.is_draft)  # if these differ, a person has changed it
    if shown := await host.text(pull.id):
        if not await _is_ours(run, shown.title):
            draft = replace(draft, title=shown.title, keeps_title=True)
        draft = replace(draft, keeps_body=not await _is_ours(run, shown.body))
    await host.update(pull.id, draft)
    return pull, draft


async def _remember(run: RunContext, draft: PullDraft) -> None:
    """Record our texts before they are sent, so that an interrupted write is not taken for a person's edit."""
    texts = [outgoing_title(draft.title), outgoing(draft.body, None)]
    if run.state.work.delivery.delivered_as:  # version 0.1.0 recorded no texts, but its title is known
        texts.append(outgoing_title(title_for(run.state, run.state.work.delivery.delivered_as)))
    async with run.db.transaction() as tx:
        for text in texts:
            await mark_handled(tx, _key(run, text))


async def _is_ours(run: RunContext, text: str) -> bool:
    return await is_handled(run.db, _key(run, text))


def _key(run: RunContext, text: str) -> str:
    """Name a text by its words, since hosts trim it and change its line ends."""
    words = text.replace(INVISIBLE, "").split()
    return f"pull-text:{digest(run.repo.url, run.state.work.branch.name, ' '.join(words))}"
