"""One request to a Model, with little to write."""

from dataclasses import replace

from agent.messages import Entry, Text
from agent.models.model import Request, ToolSpec, Usage
from agent.models.providers import model_for

READ = ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})


def user(*parts):
    return Entry("user", tuple(Text(part) if isinstance(part, str) else part for part in parts))


def request(*entries, system="Be brief.", tools=(READ,), max_tokens=1000, name="claude-sonnet-5-6", effort=None):
    return Request(name, system, tools, entries or [user("Hello")], max_tokens, effort)


async def ask(model, *entries, usage=None, on_text=lambda _: None, **others):
    return await model.reply(request(*entries, **others), usage or Usage(), on_text)


class Named:
    """The settings' model, asked by the name that they give it."""

    def __init__(self, settings):
        self._name = settings.model
        self._model = model_for(settings)
        self.close = self._model.close

    async def reply(self, request, usage, on_text):
        return await self._model.reply(replace(request, model=self._name), usage, on_text)


async def ask_once(settings, *entries, **others):
    model = model_for(settings)
    try:
        return await ask(model, *entries, name=settings.model, **others)
    finally:
        await model.close()
