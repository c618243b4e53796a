"""Reads and validates a phase spec, which is one pull request's worth of specified work."""

import html
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from textwrap import dedent
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError, model_validator
from pydantic_core import ErrorDetails

from core.errors import Refused
from core.markdown import clip, code_blocks
from core.strict_yaml import MAX_DEPTH, Place, Unreadable, line_of, load
from pipelines.specs.dump import ENTITY, dump

MAX_CHARACTERS = 200_000
MAX_FILE_CHARACTERS = 500_000
PHASE_ID = r"p[0-9]+[a-z]?(?:-[a-z][a-z0-9-]*)?"
# It holds each character that editors turn into an entity, so a ticket's spec shows whether one did.
HEADING = """# Threadsmith's <phase spec>: "phase" & "goal" are required."""
_MOST_PROBLEMS = 5
_PROBLEMS = {
    "missing": "is missing",
    "extra_forbidden": "is not known here, where only in and out are",
    "string_type": "must be text (quote a line that holds a colon or starts with a bracket)",
    "list_type": 'must be a list, with "- " before each item',
    **dict.fromkeys(("dict_type", "model_type"), "must be a mapping of keys to values"),
    "too_short": "is empty",
}


class SpecError(Refused):
    """A phase spec cannot be read. The message is one line."""


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, (bool, int, float)) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _as_decision(value: object) -> object:
    if not isinstance(value, dict):
        key = _as_text(value)
        return {"key": key} if isinstance(key, str) else value
    if not isinstance(_as_text(value.get("key", "")), str):
        raise ValueError("must have text as its key")
    return {name: _as_text(text) if name == "key" else text for name, text in value.items()}


Words = Annotated[str, BeforeValidator(_as_text)]
Decision = Annotated[dict[str, JsonValue], Field(min_length=1), BeforeValidator(_as_decision)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, serialize_by_alias=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        """A known key with nothing after it is as good as absent."""
        if not isinstance(data, dict):
            return data
        known = {field.alias or name for name, field in cls.model_fields.items()}
        return {key: value for key, value in data.items() if key not in known or value not in (None, [], {})}


class Scope(_Section):
    model_config = ConfigDict(extra="forbid")

    in_: Words | None = Field(default=None, alias="in")
    out: Words | None = None


class Step(_Section):
    id: Words
    action: Words | list[Words] | None = None
    new: list[Words] = []
    modify: list[Words] = []
    rename: list[Words] = []
    delete: list[Words] = []
    path: Words | None = None


class PhaseSpec(_Section):
    phase: str = Field(pattern=f"^{PHASE_ID}$")
    goal: Annotated[str, Field(max_length=2000, pattern=r"\S"), BeforeValidator(_as_text)]
    requires: Annotated[list[Words], BeforeValidator(_as_list)] = []
    scope: Scope | None = None
    decisions: list[Decision] = []
    steps: list[Step] = []
    packages: list[Words] = []
    dep_graph: dict[str, list[Words]] = Field(default={}, alias="dep-graph")
    pipeline_presets: dict[str, list[Words]] = Field(default={}, alias="pipeline-presets")
    tests: list[Words] = []
    done: list[Words] = []

    @property
    def prerequisites(self) -> list[str]:
        """These are the phase ids among `requires`. Free text never blocks."""
        return list(dict.fromkeys(phase for text in self.requires for phase in _leading_ids(text)))

    def to_yaml(self) -> str:
        return f"{HEADING}\n{dump(self.model_dump(exclude_defaults=True))}"


def _leading_ids(requirement: str) -> list[str]:
    claim = re.split(r":|\s[-–—]\s|[–—]", re.sub(r"\([^()]*\)", " ", requirement))[0]
    words = [word for word in re.findall(r"[\w-]+", claim) if word != "and"]
    ids = list(takewhile(re.compile(PHASE_ID).fullmatch, words))
    if ids == words:
        return ids
    # In a sentence, only a padded id is one: "p95 latency is measured" is free text.
    return [phase for phase in ids if re.match(r"p\d{4}", phase)]


def spec_from(data: object) -> PhaseSpec:
    return _validated(data, {})


def read_spec(text: str) -> PhaseSpec:
    if len(text) > MAX_FILE_CHARACTERS:
        raise SpecError(f"The spec is longer than {MAX_FILE_CHARACTERS:,} characters. Split it into several phases.")
    try:
        return _validated(*load(text.removeprefix("\ufeff"), is_prose=True))
    except (Unreadable, SpecError) as error:
        if "\xa0" in text:  # as copied from a web page
            return read_spec(text.replace("\xa0", " "))
        raise SpecError(" ".join(str(error).split())) from None


def spec_in(body: str) -> PhaseSpec | None:
    """Return the spec in a ticket's Markdown: the last fenced YAML block that is meant as one."""
    body = re.sub(r"(?m)(?:(?<=```)|(?<=~~~))(ya?ml)?(?:[ \xa0]|&nbsp;)+(?=\r?$)", r"\1", body)
    for block in reversed(code_blocks(body)):
        text = block.code
        repaired = _repaired(text)
        may_be_yaml = block.language.lower().split()[:1] in (["yaml"], ["yml"], [])
        if not may_be_yaml or not _is_meant_as_spec(repaired):
            continue
        if HEADING in text or HEADING not in repaired:  # nothing shows that an editor changed it
            with suppress(SpecError):
                return read_spec(text.replace("\xa0", " ") if HEADING in text else text)
        try:
            return read_spec(repaired)
        except SpecError as error:
            raise SpecError(f"The phase spec in the ticket's YAML block cannot be read. {error}") from None
    return None


def _repaired(text: str) -> str:
    """Return the text without what a web editor adds. Each save may have encoded the entities of the one before."""
    for _ in range(4):
        text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text).replace("\xa0", " ")
        if not text.startswith("# Threadsmith") or HEADING in text:
            break
    return text


def _is_meant_as_spec(text: str) -> bool:
    top = dict(re.findall(r"""(?m)(?:^|\A\{\s*)["']?(phase|goal|steps|done)["']? *:[ "']*(p\d)?""", dedent(text)))
    return bool(top.get("phase")) or ("goal" in top and len(top) > 1)


def _validated(data: object, lines: Mapping[Place, int]) -> PhaseSpec:
    if not isinstance(data, dict):
        raise SpecError("A phase spec is a mapping with at least phase and goal, such as `phase: p0042`.")
    _weigh(data, MAX_CHARACTERS, depth=0)
    try:
        data = json.loads(json.dumps(data, ensure_ascii=False, allow_nan=False).encode())
    except (TypeError, ValueError):
        raise SpecError("The spec may hold only whole characters, finite numbers, lists and mappings.") from None
    try:
        return PhaseSpec.model_validate(data)
    except ValidationError as error:
        raise SpecError(_summary(error, lines)) from None


def _summary(error: ValidationError, lines: Mapping[Place, int]) -> str:
    """Name the first problem in each of the first few places that have one."""
    problems: dict[str, str] = {}
    for details in error.errors()[:100]:
        where, problem = _problem(details, lines)
        problems.setdefault(where, f"{where} {problem}")
    shown = list(problems.values())[:_MOST_PROBLEMS]
    if len(problems) > len(shown):
        shown.append("and more")
    return "; ".join(shown) + "."


def _weigh(value: object, allowed: int, depth: int) -> int:
    """Return what is left of the allowed size. Refuse as soon as nothing is, however far aliases would expand."""
    allowed -= 5
    if isinstance(value, str):
        allowed -= len(value)
    if allowed < 0:
        raise SpecError(f"The spec holds more than {MAX_CHARACTERS:,} characters. Split it into several phases.")
    if depth > MAX_DEPTH:
        raise SpecError(f"The spec is nested more than {MAX_DEPTH} deep. Flatten it.")
    if isinstance(value, dict):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list):
        for inner in value:
            allowed = _weigh(inner, allowed, depth + 1)
    return allowed


def _problem(error: ErrorDetails, lines: Mapping[Place, int]) -> tuple[str, str]:
    """Return the line and field of an error, and what is wrong there."""
    place = error["loc"]
    if place[:1] == ("steps",) and place[2:3] == ("action",):  # the rest names the branches of a union
        place = place[:3]
    line = line_of(place, lines)
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{clip(part, 40)}" for part in place)[1:]
    if error["type"] == "string_too_long":
        problem = f"has {len(error['input']):,} characters, and may have 2,000"
    elif place == ("phase",) and error["type"] != "missing":
        problem = "must be an id such as p0042, p0057a or p0131c-pre"
    elif error["input"] is None or error["type"] == "string_pattern_mismatch":
        problem = "is empty"
    else:
        problem = _PROBLEMS.get(error["type"], error["msg"].removeprefix("Value error, "))
    where = f"line {line}: {field}" if line else field
    return where, problem
