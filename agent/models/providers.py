"""From settings to a model."""

import asyncio
from collections.abc import Callable

from agent.models.endpoint import Endpoint
from agent.models.json_tools import JsonTools
from agent.models.model import Model, NoReply, Reply, Request, Usage
from agent.settings import AgentSettings


def model_for(settings: AgentSettings) -> Model:
    """Return the model, to be kept for its connections. With neither a key nor an address, raise ConfigError."""
    model = _OnFirstUse(settings.provider, Endpoint.of(settings))
    return model if settings.native_tool_calling else JsonTools(model)


class _OnFirstUse:
    """A model that imports its SDK at first use. That takes a second, so it happens off the event loop."""

    def __init__(self, provider: str, server: Endpoint) -> None:
        self._provider = provider
        self._server = server
        self._model: Model | None = None
        self._opening = asyncio.Lock()
        self._has_answered = False

    async def reply(self, request: Request, usage: Usage, on_text: Callable[[str], None]) -> Reply:
        async with self._opening:
            model = self._model = self._model or await asyncio.to_thread(self._open)
        try:
            reply = await model.reply(request, usage, on_text)
        except NoReply as error:
            # Waiting does not mend a wrong address, which is the likely cause if nothing has ever answered there.
            error.may_end_by_itself = self._has_answered or usage.output > 0
            raise
        self._has_answered = True
        return reply

    def _open(self) -> Model:
        if self._provider == "openai":
            from agent.models.openai import OpenAIModel

            return OpenAIModel(self._server)
        from agent.models.anthropic import AnthropicModel

        return AnthropicModel(self._server)

    async def close(self) -> None:
        model = self._model
        self._model = None
        if model:
            await model.close()
