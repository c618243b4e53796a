"""Replaces a conversation's older rounds with a summary. Its first message and pinned texts always survive."""

import json
from collections.abc import Iterator, Sequence

from agent.conversation import Conversation, estimate
from agent.messages import Entry, Text, ToolCall, ToolResult
from agent.settings import AgentSettings
from core.markdown import clip
from core.templates import render

_RESULT_EXCERPT = 1500


def due(conversation: Conversation, settings: AgentSettings) -> Sequence[Entry]:
    """Return the entries to summarise now, if any."""
    rules = settings.compaction
    state = conversation.state
    limit = settings.share_of_window(0.6, rules.max_context_tokens)
    is_old = state.since_compaction >= (rules.threshold_iterations or float("inf"))
    if not rules.is_enabled or not (is_old or state.tokens > limit):
        return []
    room = settings.share_of_window(0.6, state.tokens)
    choices = [older(conversation, keep) for keep in range(rules.keep_recent_iterations, 0, -1)]
    chosen = next((entries for entries in choices if state.tokens - estimate(entries) <= room), choices[-1])
    # If what must stay is itself near the limit, summarising the little else would happen on every round.
    return chosen if is_old or estimate(chosen) > limit // 4 else []


def older(conversation: Conversation, keep: int) -> Sequence[Entry]:
    """Return the entries between the first message and the last `keep` replies. A call stays with its result."""
    replies = [at for at, entry in enumerate(conversation.entries) if entry.role == "assistant"]
    return conversation.entries[1 : replies[-keep]] if len(replies) > keep else []


def request_for_summary(conversation: Conversation, entries: Sequence[Entry], tokens: int) -> Conversation:
    """Build a request for a summary within `tokens`. Tool results give way first, since they can be read again."""
    transcript = "\n\n".join(_lines(entries, _RESULT_EXCERPT))
    if len(transcript) > tokens * 3:
        transcript = clip("\n\n".join(_lines(entries, 80)), tokens * 3)
    asking = Conversation(f"{conversation.id}:summary", render("agent/prompts/summariser.md"))
    asking.add_user_message(
        render("agent/prompts/summarise.md", task=conversation.entries[0].text, transcript=transcript)
    )
    return asking


def replace_with(conversation: Conversation, entries: Sequence[Entry], summary: str) -> None:
    recap = render("agent/prompts/recap.md", summary=summary, pinned=conversation.state.pinned.values())
    opening = conversation.entries[0]
    recent = conversation.entries[1 + len(entries) :]
    conversation.start_over([opening, Entry("user", (Text(recap),)), *recent])
    conversation.state.since_compaction = 0


def _lines(entries: Sequence[Entry], excerpt: int) -> Iterator[str]:
    for entry in entries:
        for part in entry.parts:
            if isinstance(part, Text):
                yield f"[{entry.role}] {part.text}"
            elif isinstance(part, ToolCall):
                yield f"[call] {part.name} {clip(json.dumps(part.arguments), max(excerpt, 200))}"
            elif isinstance(part, ToolResult):
                yield f"[result] {clip(part.text, excerpt)}"
