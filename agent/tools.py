"""A toolset gives a model tools. In the usual kind, each tool is a method marked `@tool`."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial
from typing import Any, Protocol, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from agent.messages import ToolCall, ToolResult
from agent.models.model import ToolSpec
from core.errors import Refused, ThreadsmithError


class Effect(Enum):
    """What a tool does besides answering. It decides how the loop schedules and counts a call."""

    READS = auto()
    """It changes nothing, so several calls may run at once."""
    WRITES = auto()
    """It changes the workspace or runs something in it."""
    EXTERNAL = auto()
    """It changes something outside the workspace. A crash repeats the round, so the call must be safe to repeat."""
    ENDS = auto()
    """It hands in a result or a question, so that the model is not called again for now."""


@dataclass(frozen=True)
class Submission:
    """A tool with `Effect.ENDS` returns this to hand a value to the loop's caller, as `Round.result`."""

    result: object
    message: str
    """What the model is told."""


@dataclass(frozen=True)
class ToolOutput:
    """The outcome of one call."""

    for_model: ToolResult
    result: object = None
    """The value that the tool submitted, if it submitted one."""

    @classmethod
    def error(cls, call: ToolCall, message: str) -> "ToolOutput":
        return cls(ToolResult(call.id, message, is_error=True))


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    effect: Effect
    function: Callable[[JsonValue], Awaitable[str | Submission]]
    """It takes the arguments as the model sent them, and raises a `ThreadsmithError` to refuse them."""

    async def run(self, call: ToolCall) -> ToolOutput:
        """Run a call. Bad arguments and refusals become error results, so that the model can correct itself."""
        if _holds_nul(call.arguments):
            return ToolOutput.error(call, "An argument holds a NUL character. Write an escape instead.")
        try:
            answer = await self.function(call.arguments)
        except ThreadsmithError as error:
            return ToolOutput.error(call, str(error))
        if isinstance(answer, Submission):
            return ToolOutput(ToolResult(call.id, answer.message), answer.result)
        return ToolOutput(ToolResult(call.id, answer))


class Toolset(Protocol):
    async def tools(self) -> Sequence[Tool]:
        """List the tools. Every round asks, and a list that differs from the last one spoils the prompt cache."""


def _holds_nul(value: object) -> bool:
    """Say whether any text in the value holds a NUL, which the system calls behind most tools refuse."""
    if isinstance(value, dict):
        return any(map(_holds_nul, value.values()))
    if isinstance(value, list):
        return any(map(_holds_nul, value))
    return isinstance(value, str) and "\0" in value


class Arguments(BaseModel):
    """A structured argument of a tool. Its fields' docstrings are shown to the model."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


ToolMethod = Callable[..., Awaitable[str | Submission]]
Method = TypeVar("Method", bound=ToolMethod)
_effects: dict[ToolMethod, Effect] = {}


def tool(effect: Effect = Effect.READS) -> Callable[[Method], Method]:
    """Mark a method of a `MethodToolset` as a tool. The model sees its name, docstring and signature."""

    def mark(method: Method) -> Method:
        _effects[method] = effect
        return method

    return mark


class MethodToolset:
    """A toolset whose tools are its methods marked `@tool`, inherited ones first."""

    async def tools(self) -> Sequence[Tool]:
        members: dict[str, object] = {}
        for cls in reversed(type(self).__mro__):
            members.update(vars(cls))
        tools = []
        for member in members.values():
            if inspect.isfunction(member) and member in _effects:
                spec, arguments = _describe(member)
                function = partial(_validate_and_call, getattr(self, spec.name), arguments)
                tools.append(Tool(spec, _effects[member], function))
        return tools


async def _validate_and_call(method: ToolMethod, model: type[BaseModel], arguments: JsonValue) -> str | Submission:
    try:
        validated = model.model_validate(arguments)
    except ValidationError as error:
        lines = ["Invalid arguments."]
        for fault in error.errors():
            place = ".".join(map(str, fault["loc"])) or "arguments"
            lines.append(f"{place}: {fault['msg']}")
        raise Refused("\n".join(lines)) from error
    return await method(**dict(validated))


class _LeanSchema(GenerateJsonSchema):
    """Writes a schema without the parts that cost tokens and say nothing, or that some servers refuse.

    Arguments are validated here in full all the same.
    """

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        if schema.get("default"):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string"}

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "integer"}


@cache
def _describe(function: ToolMethod) -> tuple[ToolSpec, type[BaseModel]]:
    """Return what the model is shown of a method, and the model that validates its arguments."""
    hints = get_type_hints(function, include_extras=True)
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {}
    for parameter in parameters:
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[parameter.name] = (hints[parameter.name], default)
    arguments = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
    schema = arguments.model_json_schema(schema_generator=_LeanSchema)
    description = " ".join((function.__doc__ or "").split())
    return ToolSpec(function.__name__, description, schema), arguments
