"""The one tool loop. Its caller takes one round at a time, and stores the conversation in between."""

import asyncio
import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import groupby

from pydantic import TypeAdapter

from agent import compaction, recovery
from agent.budget import Meter
from agent.conversation import MAX_RESULT_CHARACTERS, Conversation, sharing
from agent.messages import Entry, ToolCall, ToolResult
from agent.models.model import ContextTooLong, Model, Rejected, Reply, Request, ToolSpec
from agent.round_limits import RoundLimits
from agent.settings import AgentSettings, RoleName
from agent.tools import Effect, Tool, tools_of
from core.errors import Refused
from core.hashing import digest
from core.retry import with_retries
from core.templates import render
from core.text import well_formed, well_formed_json

READS_AT_ONCE = 8
MAX_ROUND_CHARACTERS = 150_000
"""What the model sees of all the results of one reply."""
_CHARACTERS_PER_CALL = 500
"""The least room that makes a call worth running."""
_TOKENS_PER_TOOL = 250
_ENTRY = TypeAdapter(Entry)


@dataclass(frozen=True)
class Role:
    name: RoleName
    prompt: str
    """The template of its system prompt."""
    is_cheap: bool = False
    submits: str | None = None
    """The tool that it must end with. Without one, a reply that calls no tool ends its work."""

    def begin(self, id: str, settings: AgentSettings, background: str) -> Conversation:
        conversation = Conversation(
            id, f"{settings.prompts.get(self.name) or render(self.prompt)}\n\n{background}".strip()
        )
        conversation.state.result_limit = settings.share_of_window(0.6, MAX_RESULT_CHARACTERS)
        return conversation


@dataclass(frozen=True)
class Round:
    is_last: bool
    text: str = ""
    calls: Sequence[ToolCall] = ()


def _unwatched(_: object) -> None:
    pass


@dataclass(frozen=True)
class Agent:
    role: Role
    model: Model
    meter: Meter
    step: str
    """What its cost is listed under."""

    async def round(
        self, conversation: Conversation, toolboxes: Sequence[object], on_text: Callable[[str], None] = _unwatched
    ) -> Round:
        """One model call and the tools that it asks for. `on_text` gets the reply's whole text so far.

        The reply joins the conversation only together with its results, so no failure leaves a call unanswered.
        """
        settings = self.meter.settings
        tools = self._offered(conversation, toolboxes)
        specs = [tool.spec for tool in tools.values()]
        model = settings.cheap_model if self.role.is_cheap else settings.model
        can_write = any(tool.effect is Effect.WRITES for tool in tools.values())
        allowance = RoundLimits(conversation.state, settings.budget, can_write)
        allowance.check(self.role.name)
        _rebind(conversation, digest(model, settings.provider, repr(specs)))
        reply, size = await self._reply(model, conversation, specs, on_text)
        calls = reply.entry.calls
        room = settings.share_of_window(0.6, MAX_ROUND_CHARACTERS)
        most = max(room // _CHARACTERS_PER_CALL, 1)
        results = await self._run(calls[:most], tools, is_spent=allowance.left <= 0)
        too_many = f"Not run: a reply may hold {most} calls."
        results += [ToolResult(call.id, too_many, is_error=True) for call in calls[most:]]
        conversation.append(reply.entry)
        conversation.state.tokens = size or conversation.state.tokens
        conversation.state.since_compaction += 1
        if not calls:
            return self._without_calls(conversation, reply)
        effects = [tools[call.name].effect if call.name in tools else Effect.READS for call in calls]
        advice = allowance.spend(calls, results, has_written=Effect.WRITES in effects)
        conversation.add_user_message(*sharing(results, room), *advice)
        has_ended = any(effect is Effect.ENDS and not r.is_error for effect, r in zip(effects, results, strict=True))
        return Round(has_ended, reply.entry.text, calls)

    def _offered(self, conversation: Conversation, toolboxes: Sequence[object]) -> dict[str, Tool]:
        allowed = self.meter.settings.tools
        chosen = [t for t in tools_of(*toolboxes) if allowed is None or t.spec.name in (*allowed, self.role.submits)]
        paging = tools_of(conversation) if any(tool.effect is not Effect.ENDS for tool in chosen) else []
        return {tool.spec.name: tool for tool in (*chosen, *paging)}

    async def _reply(
        self, model: str, conversation: Conversation, specs: Sequence[ToolSpec], on_text: Callable[[str], None]
    ) -> tuple[Reply, int]:
        """Ask the model. If it rejects the conversation, that becomes the first smaller one which it takes."""
        state = conversation.state
        news = max(len(conversation.entries) - state.rejected, 0) if state.rejected else None
        state.rejected = None
        try:
            return await self._ask_compacting(model, conversation, specs, on_text)
        except Rejected as error:
            for entries in recovery.alternatives(conversation, error, news, keeps_task=self.role.name != "partner"):
                trial = copy.deepcopy(conversation)
                trial.start_over(entries)
                with suppress(Rejected):
                    answer = await self._ask(model, trial, specs, on_text)
                    conversation.start_over(entries)
                    return answer
            state.rejected = len(conversation.entries)
            raise

    async def _ask_compacting(
        self, model: str, conversation: Conversation, specs: Sequence[ToolSpec], on_text: Callable[[str], None]
    ) -> tuple[Reply, int]:
        settings = self.meter.settings
        if older := compaction.due(conversation, settings):
            with suppress(Refused):  # the conversation may well still fit
                await self._compact(conversation, older)
        try:
            return await self._ask(model, conversation, specs, on_text)
        except ContextTooLong:
            if not settings.compaction.is_enabled or not (older := compaction.older(conversation, 1)):
                raise
            await self._compact(conversation, older)
            return await self._ask(model, conversation, specs, on_text)

    async def _ask(
        self, model: str, conversation: Conversation, specs: Sequence[ToolSpec], on_text: Callable[[str], None]
    ) -> tuple[Reply, int]:
        """The reply, and the tokens of the conversation with it."""
        settings = self.meter.settings
        wanted = settings.share_of_window(0.25, settings.max_output_tokens)
        prompt = conversation.state.tokens + _TOKENS_PER_TOOL * len(specs)

        async def attempt() -> tuple[Reply, int]:
            pieces: list[str] = []

            def on_piece(piece: str) -> None:
                pieces.append(piece)
                on_text(well_formed("".join(pieces)))

            async with self.meter.call(self.step, model, prompt, wanted) as (max_tokens, usage):
                request = Request(model, conversation.system, specs, conversation.entries, max_tokens)
                reply = await self.model.reply(request, usage, on_piece)
            entry = _ENTRY.validate_python(well_formed_json(asdict(reply.entry)))
            return replace(reply, entry=entry), usage.total

        return await with_retries(attempt)

    async def _compact(self, conversation: Conversation, older: Sequence[Entry]) -> None:
        settings = self.meter.settings
        asking = compaction.request_for_summary(conversation, older, settings.share_of_window(0.5, 90_000))
        reply, _ = await self._ask(settings.compaction.summary_model or settings.cheap_model, asking, [], _unwatched)
        if reply.entry.text.strip():
            compaction.replace_with(conversation, older, reply.entry.text)

    async def _run(self, calls: Sequence[ToolCall], tools: dict[str, Tool], *, is_spent: bool) -> list[ToolResult]:
        """Neighbouring reads run several at once; everything else runs in order."""
        has_ended = False
        places = asyncio.Semaphore(READS_AT_ONCE)

        async def run(call: ToolCall) -> ToolResult:
            nonlocal has_ended
            tool = tools.get(call.name)
            if tool is None:
                return ToolResult(call.id, f"There is no such tool. You have: {', '.join(tools)}.", is_error=True)
            if is_spent and tool.effect is not Effect.ENDS:
                return ToolResult(
                    call.id, "Not run: your rounds are used up. Finish with what you know.", is_error=True
                )
            if has_ended and tool.effect is not Effect.READS:
                return ToolResult(call.id, "Not run: an earlier call of this reply ended your turn.", is_error=True)
            async with places:
                result = await tool.run(call)
            has_ended |= tool.effect is Effect.ENDS and not result.is_error
            return result

        results: list[ToolResult] = []
        for reads, group in groupby(calls, lambda call: call.name in tools and tools[call.name].effect is Effect.READS):
            batch = list(group)
            results += await asyncio.gather(*map(run, batch)) if reads else [await run(call) for call in batch]
        return results

    def _without_calls(self, conversation: Conversation, reply: Reply) -> Round:
        if reply.is_cut_off:
            advice = "Your reply was cut off at the output limit and nothing in it was used. Send it again, smaller."
        elif self.role.submits:
            advice = f"Only a call of {self.role.submits} ends this step."
        elif not reply.entry.text.strip():
            advice = "Your reply was empty. Say what you found or did."
        else:
            return Round(True, reply.entry.text)
        conversation.state.bad_replies += 1
        conversation.add_user_message(advice)
        return Round(False)


def _rebind(conversation: Conversation, shape: str) -> None:
    """After a release or a config change, the provider would refuse thinking that is bound to the earlier tools."""
    if conversation.state.tools_digest != shape and recovery.has_thinking(conversation.entries):
        conversation.start_over(conversation.entries)
    conversation.state.tools_digest = shape
