"""Reads YAML as JSON data, within limits and with line numbers."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml
from pydantic import JsonValue

Place = tuple[str | int, ...]
Scalar = Callable[[str, Place], JsonValue]
"""What an unquoted value means at this place."""

MAX_DEPTH = 20
MAX_ALIASES = 100
_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER_OR_BOOL = re.compile(r"true|false|-?(0|[1-9][0-9]{0,400})(\.[0-9]+(e[+-][0-9]+)?)?")
_TICKET = re.compile(r"\s+(#\d{1,12})")
_HASH_WORD = re.compile(r" (#\w{1,30})")
_QUOTE_IT = "If it is text, put it in quotes."


class Unreadable(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def load(text: str, plain: Scalar | None = None, *, is_prose: bool = False) -> tuple[JsonValue, dict[Place, int]]:
    """Return the data, and the line of each place in it.

    In prose, a comment that looks like the rest of its sentence, such as `#12`, is refused instead of dropped.
    """
    odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
    if odd:
        raise Unreadable(text.count("\n", 0, odd.start()) + 1, f"YAML cannot hold the character {odd[0]!a}. Remove it.")
    if text.startswith("```"):
        raise Unreadable(1, "this is a Markdown fence. Keep only the YAML inside it.")
    reader = _Reader(text, plain or _plain, is_prose)
    try:
        return reader.document(), reader.lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        begun = error.context_mark.line if error.context_mark else line
        context = f" {error.context} from line {begun + 1}" if begun != line else ""
        advice = "Indent with spaces, and quote text that holds a colon, a brace or a quotation mark."
        raise Unreadable(line + 1, f"not YAML ({error.problem}{context}). {advice}") from None


def line_of(place: Place, lines: Mapping[Place, int]) -> int | None:
    """Return the line of a place or, where it is missing, of the nearest one around it."""
    return next((lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in lines), None)


class _Reader:
    """Builds from parser events, since PyYAML's loaders drop repeated keys and follow any depth."""

    def __init__(self, text: str, plain: Scalar, is_prose: bool) -> None:
        self._prose = text.splitlines() if is_prose else []
        self._plain = plain
        self.lines: dict[Place, int] = {}
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, JsonValue] = {}
        self._aliases = 0

    def document(self) -> JsonValue:
        data = None
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            found = self._value(event, ())
            if found is not None:
                if data is not None:
                    raise Unreadable(_line(event), "a second document starts here. Keep only one in a file.")
                data = found
        return data

    def _value(self, event: Any, place: Place) -> JsonValue:
        self.lines.setdefault(place, _line(event))
        if len(place) > MAX_DEPTH:
            raise Unreadable(_line(event), f"nested more than {MAX_DEPTH} deep. Flatten it.")
        if isinstance(event, yaml.AliasEvent):
            return self._aliased(event)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Unreadable(_line(event), f"{event.tag} reads as a YAML tag. {_QUOTE_IT}")
        value: JsonValue
        if isinstance(event, yaml.ScalarEvent):
            self._refuse_cut(event)
            value = self._plain(event.value, place) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*place, at)) for at, item in enumerate(iter(self._next_inside, None))]
        else:
            value = self._mapping(place)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _refuse_cut(self, event: Any) -> None:
        end = event.end_mark
        if not event.implicit[0] or end.line >= len(self._prose):
            return
        rest = self._prose[end.line][end.column :]
        cut = _TICKET.match(rest)
        if not cut and " " in event.value:
            cut = _HASH_WORD.match(rest)
        if cut:
            problem = f"YAML takes {cut[1]} for the start of a comment, and would drop the rest of the line."
            raise Unreadable(end.line + 1, f"{problem} Put the text in quotes, or a space after the # of a comment.")

    def _next_inside(self) -> Any:
        event = next(self._events)
        return None if isinstance(event, yaml.CollectionEndEvent) else event

    def _aliased(self, event: Any) -> JsonValue:
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise Unreadable(_line(event), f"more than {MAX_ALIASES} aliases. Write the values out.")
        if event.anchor not in self._anchors:
            raise Unreadable(_line(event), f"*{event.anchor} refers to nothing before it. {_QUOTE_IT}")
        return self._anchors[event.anchor]

    def _mapping(self, place: Place) -> dict[str, JsonValue]:
        own: dict[str, JsonValue] = {}
        merged: dict[str, JsonValue] = {}
        for key in iter(self._next_inside, None):
            if not isinstance(key, yaml.ScalarEvent):
                raise Unreadable(_line(key), f"a key must be a plain name. {_QUOTE_IT}")
            name = key.value
            is_plain = key.implicit[0]
            if is_plain and "\xa0" in (name[:1], name[-1:]):
                raise Unreadable(_line(key), "a non-breaking space stands beside the key. Use ordinary spaces.")
            if name in own:
                raise Unreadable(_line(key), f"{name} is already on line {self.lines[*place, name]}. Join the two.")
            self.lines[*place, name] = _line(key)
            value = self._value(next(self._events), (*place, name))
            if not (is_plain and name == "<<"):
                own[name] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise Unreadable(_line(key), "<< can merge only mappings.")
                merged = source | merged
        return merged | own


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain(text: str, _: Place) -> JsonValue:
    """Read a number or a boolean only if it would be written the same way: `1.10`, `no` and `12:30` stay text."""
    if text in _NULLS:
        return None
    value: JsonValue = json.loads(text) if _NUMBER_OR_BOOL.fullmatch(text) else text
    return value if value is text or yaml.safe_dump([value]) == f"- {text}\n" else text
