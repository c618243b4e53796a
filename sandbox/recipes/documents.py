"""Reads YAML and JSON of any shape. Every scalar is text, so that the version 3.10 stays 3.10."""

import json
import re
from functools import lru_cache

import yaml

from core.errors import ThreadsmithError
from sandbox.source import Source

MAX_CHARACTERS = 200_000
_MAX_VALUES = 50_000
_JSON_EXTRAS = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMAS = re.compile(r'("(?:[^"\\\n]|\\.)*")|,(?=\s*[}\]])')

Table = dict[str, object]


class Unreadable(ThreadsmithError):
    """A file of the recipe cannot be read. The message names the cause."""


def load(source: Source, path: str) -> Table:
    """Return the mapping that a file holds. It is shared between callers, who must not change it."""
    try:
        content = source.text(path)
    except ThreadsmithError as error:
        raise Unreadable(str(error).rstrip(".")) from None
    if len(content) > MAX_CHARACTERS:
        raise Unreadable(f"it is longer than {MAX_CHARACTERS:,} characters")
    return _parse(content, is_json=path.endswith(".json"))


@lru_cache(maxsize=256)
def _parse(content: str, *, is_json: bool) -> Table:
    try:
        if is_json:
            document = json.loads(_LAST_COMMAS.sub(r"\1", _JSON_EXTRAS.sub(r"\1", content)))
        else:
            *_, document = None, *yaml.load_all(content, yaml.BaseLoader)
        document = _Expansion().of(document)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unreadable(f"{error.problem} on line {line}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise Unreadable(str(error).partition("\n")[0]) from None
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None
    if not isinstance(document, dict):
        raise Unreadable("it holds no mapping")
    return document


class _Expansion:
    """An expansion spells out aliases and merge keys, and stops at a size that no real file has."""

    def __init__(self) -> None:
        self._count = 0

    def of(self, value: object) -> object:
        self._count += 1
        if self._count > _MAX_VALUES:
            raise Unreadable(f"it expands to more than {_MAX_VALUES:,} values")
        if isinstance(value, list):
            return [self.of(item) for item in value]
        if not isinstance(value, dict):
            return "" if value is None else str(value).replace("\0", "").encode(errors="replace").decode()
        own = {str(self.of(key)): self.of(item) for key, item in value.items()}
        merged: Table = {}
        for inherited in reversed(items(own.pop("<<", None))):
            merged |= table(inherited)
        return merged | own


def table(value: object, *keys: str) -> Table:
    """Return the mapping under these keys, or an empty one if something else is there."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[object]:
    """Return a list as it is, and a single value as a list of one."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def texts(value: object) -> list[str]:
    """Return the texts in a value, however deep its lists are nested."""
    if isinstance(value, list):
        return [each for item in value for each in texts(item)]
    return [value] if isinstance(value, str) and value else []


def variables(value: object) -> dict[str, str]:
    return {name: item for name, item in table(value).items() if isinstance(item, str)}
