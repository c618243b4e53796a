"""Smaller versions of a conversation that the model has rejected, so that nothing in it blocks it for good."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agent.conversation import SHORTEST_RESULT, Conversation
from agent.messages import Entry, Image, Part, Text, Thinking, ToolCall, ToolResult
from agent.models.model import ContextTooLong, Declined, Rejected

_LONGEST_ARGUMENTS = 2000
_LEFT_OUT = (
    "[The model server refused this conversation, so {} left out here. Say that you no longer have it, and ask for "
    "what you need of it. Changes that were made to files still stand.]"
)


def alternatives(
    conversation: Conversation, error: Rejected, news: int | None, *, keeps_task: bool
) -> Iterator[list[Entry]]:
    """Yield what to send instead, starting with what loses least. None of it is sent with its thinking blocks.

    `news` counts the entries added since an earlier rejection, if any. Only then is anything that was said left
    out: by that time a person has been told, and has chosen to go on.
    """
    entries = conversation.entries
    if isinstance(error, ContextTooLong):
        yield [replace(entry, parts=tuple(map(_shortened, entry.parts))) for entry in entries]
    elif has_thinking(entries) and not isinstance(error, Declined):
        yield entries
    if news is None:
        return
    refused = entries[: max(len(entries) - news, 0)]
    added = entries[len(refused) :]
    first = 1 if keeps_task else 0
    replies = [at for at, entry in enumerate(refused) if entry.role == "assistant"]
    answers = [at for at in replies if not refused[at].calls]
    cuts = {first: "all the earlier talk is"}
    if answers:
        cuts[answers[-1] + 1] = "the last request and the work on it are"
    if replies and refused[replies[-1]].calls:
        cuts[replies[-1]] = "your last calls and their results are"
    for cut in sorted(cuts, reverse=True):
        note = [_LEFT_OUT.format(cuts[cut]), *conversation.state.pinned.values()]
        yield [*refused[:cut], Entry("user", tuple(map(Text, note))), *added]


def has_thinking(entries: Sequence[Entry]) -> bool:
    return any(isinstance(part, Thinking) for entry in entries for part in entry.parts)


def _shortened(part: Part) -> Part:
    if isinstance(part, ToolResult):
        return replace(part, limit=SHORTEST_RESULT)
    if isinstance(part, Image):
        return Text("[An image is left out, for lack of room.]")
    if isinstance(part, ToolCall) and len(str(part.arguments)) > _LONGEST_ARGUMENTS:
        return replace(part, arguments={"left_out": "for lack of room"})
    return part
