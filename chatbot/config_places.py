"""This module says which setting is at a place in the config, and what is wrong there, without quoting any value."""

import difflib
import re
from collections.abc import Mapping
from typing import get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from core.redaction import MASK, holds_secret
from core.strict_yaml import Place, line_of

_WRONG_KIND = {
    "model_type": "must be a mapping, written as `key: value`",
    "dict_type": "must be a mapping, written as `key: value`",
    "list_type": "must be a list, written as `[one, two]`",
    "tuple_type": "must be a list, written as `[one, two]`",
    "string_type": "must be one piece of text. Put it in quotes if it holds a colon or a bracket",
    "missing": "is missing",
}


def section_in(annotation: object) -> type[BaseModel] | None:
    """Return the settings model that a setting is, or is a list or a mapping of."""
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def field_at(section: type[BaseModel], place: Place) -> tuple[FieldInfo | None, Place]:
    """Return the innermost setting around a place, and the rest of the way from there."""
    if not place:
        return None, place
    field = section.model_fields.get(str(place[0]))
    if not field:
        return None, place
    inner = section_in(field.annotation)
    within = place[1:] if inner is field.annotation else place[2:]  # past the name or the index
    if inner and within:
        return field_at(inner, within)
    return (field, place[1:])


def problem(root: type[BaseModel], error: ErrorDetails, lines: Mapping[Place, int]) -> str:
    place = tuple(part for part in error["loc"] if part != "[key]")
    line = line_of(place, lines)
    where = dotted(place) or "the file"
    if line:
        where = f"line {line}, {dotted(place)}"
    if error["type"] == "extra_forbidden":
        around = field_at(root, place[:-1])[0]
        keys = ((around and section_in(around.annotation)) or root).model_fields
        nearest = difflib.get_close_matches(str(place[-1]).lower(), keys, n=1, cutoff=0)[0]
        slip = " Put a space after the colon." if ":" in str(place[-1]) else ""
        return f"{where} is not a known key. The nearest is {nearest}.{slip}"
    field = field_at(root, place)[0]
    advice = None
    if field and error["type"] in ("missing", "string_pattern_mismatch"):
        advice = field.description
    wrong = _WRONG_KIND.get(error["type"])
    said = f"{where}: {error['msg'].removeprefix('Value error, ').rstrip('.')}"
    if wrong:
        said = f"{where} {wrong}"
    return f"{said}. {advice or ''}".strip()


def dotted(place: Place) -> str:
    """Write a place with dots.

    A slip such as `{token:abc}` makes a value part of its key, so a key is cut where it stops being a name.
    """
    keys = [re.sub(r"(?s)([:=\s]).+", r"\1…", str(at)) for at in place]
    return ".".join(MASK if holds_secret(key) else key for key in keys)
