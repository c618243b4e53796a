"""Shows a Jupyter notebook as its cells, and writes an edit of that view back into the notebook's JSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from core.errors import Refused
from core.hashing import digest
from core.text import well_formed, without_terminal_codes

HOW_TO_EDIT = (
    "a notebook, shown by its cells with outputs cut short. Edit it as shown: "
    "a line `# %% [code]` or `# %% [markdown]` starts a new cell"
)
EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_OUTPUT = "# %% [output]"
_HEADING = re.compile(r"^# %% \[(?:cell (\d{1,9}): )?(code|markdown|raw|output)\]$\n?", re.MULTILINE)
_BETWEEN = re.compile(r"[\s,:]*")
_OUTPUT_CHARACTERS = 400
_JSON = json.JSONDecoder()


@dataclass(frozen=True)
class _Cell:
    number: int | None
    """Its place in the notebook as saved, from 1. A new cell has none."""
    kind: str
    source: str
    output: str = ""


def is_notebook(path: str) -> bool:
    return path.endswith(".ipynb")


def view(notebook: str) -> str | None:
    """Return the cells as text, or None if this is not a notebook of format 4."""
    try:
        return well_formed("".join(map(_shown, _cells(notebook))))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def with_view(notebook: str, edited: str) -> str:
    """Return the notebook with the cells of an edited view. What did not change keeps its JSON, outputs included."""
    before = _cells(notebook)
    if [cell.source for cell in _parsed("".join(map(_shown, before)))] != [cell.source for cell in before]:
        raise Refused("A cell of this notebook holds a line that reads as a cell's heading. Change it with a script.")
    start, end = _member(notebook, "cells")
    spans = list(_items(notebook, start))
    opening, closing = "\n  ", "\n "
    if spans:
        opening = notebook[start + 1 : spans[0][0]]
        closing = notebook[spans[-1][1] : end - 1]
    separator = notebook[spans[0][1] : spans[1][0]] if len(spans) > 1 else f",{opening}"
    has_ids = json.loads(notebook).get("nbformat_minor", 0) >= 5
    unused = {cell.number: cell for cell in before}
    pieces = []
    for place, cell in enumerate(_parsed(edited)):
        old = unused.pop(cell.number, None)
        if old and old.number and old.kind == cell.kind:
            piece = notebook[slice(*spans[old.number - 1])]
            pieces.append(piece if old.source == cell.source else _with_source(piece, cell.source))
        else:
            id = digest(edited, str(place))[:8] if has_ids else ""
            pieces.append(_dumped(_new_cell(cell, id), opening))
    return f"{notebook[:start]}[{opening}{separator.join(pieces)}{closing}]{notebook[end:]}"


def _cells(notebook: str) -> list[_Cell]:
    return [
        _Cell(number, cell["cell_type"], _joined(cell["source"]), "\n".join(map(_summary, cell.get("outputs", []))))
        for number, cell in enumerate(json.loads(notebook)["cells"], 1)
    ]


def _joined(text: str | list[str]) -> str:
    return "".join(text).replace("\r\n", "\n")


def _summary(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}"
    data = output.get("data", {})
    return _joined(output.get("text") or data.get("text/plain") or f"({', '.join(data)})").rstrip()


def _shown(cell: _Cell) -> str:
    text = f"# %% [cell {cell.number}: {cell.kind}]\n{cell.source}\n"
    if not cell.output:
        return text
    output = without_terminal_codes(cell.output[:_OUTPUT_CHARACTERS])
    if len(cell.output) > _OUTPUT_CHARACTERS:
        output += f"… ({len(cell.output):,} characters)"
    return f"{text}{_OUTPUT}\n" + "".join(f"#> {line}\n" for line in output.splitlines())


def _parsed(shown: str) -> list[_Cell]:
    lead, *parts = _HEADING.split(shown)
    if lead.strip():
        raise Refused("A notebook's text must start with a cell's heading, such as `# %% [code]`.")
    cells = []
    for number, kind, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if kind != "output":
            cells.append(_Cell(int(number) if number else None, kind, body.removesuffix("\n")))
        elif any(line and not line.startswith("#>") for line in body.split("\n")):
            raise Refused(f"Text under `{_OUTPUT}` belongs to no cell. Put it above, or under a new `# %% [code]`.")
    return cells


def _with_source(cell: str, source: str) -> str:
    start, end = _member(cell, "source")
    old = cell[start:end]
    if "\\r\\n" in old and "\r\n" in "".join(json.loads(old)):
        source = source.replace("\n", "\r\n")
    value = source if old.startswith('"') else _lines(source)
    margin = re.search(r"\r?\n[ \t]*", cell[cell.rfind("\n", 0, start) - 1 : start]) if "\n" in cell[:start] else None
    return cell[:start] + _dumped(value, margin[0] if margin else "") + cell[end:]


def _new_cell(cell: _Cell, id: str) -> dict[str, object]:
    fields: dict[str, object] = {"cell_type": cell.kind, "metadata": {}, "source": _lines(cell.source)}
    if cell.kind == "code":
        fields |= {"execution_count": None, "outputs": []}
    if id:
        fields["id"] = id
    return fields


def _lines(source: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", source)


def _dumped(value: object, margin: str) -> str:
    """Write JSON as Jupyter does. `margin` is the line end and indentation of the line on which it starts."""
    if "\n" not in margin:
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    return json.dumps(value, ensure_ascii=False, sort_keys=True, indent=1).replace("\n", margin)


def _items(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each item of the JSON list, or each key and value of the object, that opens here."""
    end = opening + 1
    while True:
        gap = _BETWEEN.match(text, end)
        assert gap
        if text[gap.end()] in "]}":
            return
        end = _JSON.raw_decode(text, gap.end())[1]
        yield gap.end(), end


def _member(text: str, name: str) -> tuple[int, int]:
    spans = list(_items(text, text.index("{")))
    values = {json.loads(text[slice(*key)]): value for key, value in zip(spans[::2], spans[1::2], strict=True)}
    return values[name]
