"""This module renders a neutral post as Block Kit.

Text goes into `rich_text`, which Slack never searches for mentions or markup.
"""

import html
import json
import re
from dataclasses import replace
from itertools import groupby

from chatbot.platforms import layout
from chatbot.platforms.chat import Button, Post, Tone
from chatbot.platforms.layout import Block, Line, Paragraph, Span, Table
from chatbot.platforms.slack.api import Json
from core.markdown import INVISIBLE, CodeBlock, clip

TEXT_LIMIT = 8000
_MOST_CHARACTERS = 12_000
_MOST_JSON = 40_000
_LONGEST_NOTE = 3000
_WIDEST_GRID = 72  # a code block wraps beyond about this, which scrambles columns
_DEEPEST_INDENT = 6
_MOST_ROWS = 100
_MOST_COLUMNS = 20


def render(post: Post, *, native_table: bool = True) -> Json:
    """Return the arguments of `chat.postMessage` and `chat.update`."""
    blocks = _blocks(layout.formatted(post), native_table)
    if not _fits(blocks):
        blocks = _blocks(layout.as_written(post), native_table)
    text = _escaped(layout.summary(post))
    people = [f"<@{id}>" for id in post.mentioned_on("slack") if re.fullmatch(r"[UW][A-Z0-9]+", id)]
    if people:
        blocks.insert(0, {"type": "section", "text": {"type": "mrkdwn", "text": " ".join(people)}})
    return {"text": " ".join([*people, text]), "blocks": blocks, "parse": "none"}


def home(page: Post) -> Json:
    """Return the view for `views.publish`."""
    page = replace(page, text=clip(page.text, TEXT_LIMIT), buttons=(), mentions=())
    return {"type": "home", "blocks": render(page, native_table=False)["blocks"]}


def _blocks(post: layout.Layout, native_table: bool) -> list[Json]:
    facts = [[Span(f"{label}: ").styled("bold"), *value] for label, value in post.facts]
    note = "".join(map(_mrkdwn, post.note))  # small print exists only in mrkdwn
    blocks = [
        post.title and {"type": "header", "text": _plain_text(post.title)},
        facts and {"type": "rich_text", "elements": [_section(_joined(facts, "\n"))]},
        *_body(post.blocks, native_table),
        note.strip() and {"type": "context", "elements": [{"type": "mrkdwn", "text": note, "verbatim": True}]},
        post.buttons and {"type": "actions", "elements": [_button(*numbered) for numbered in enumerate(post.buttons)]},
    ]
    return [block for block in blocks if block]


def _body(blocks: list[Block], native_table: bool) -> list[Json]:
    """Render the text. Slack takes one table in a message, so any other is drawn in rich text."""
    for at, block in enumerate(blocks):
        if native_table and isinstance(block, Table) and _is_small(block):
            rows = [[_cell(cell) for cell in row] for row in block.rows]
            table = {"type": "table", "rows": rows, "column_settings": [{"is_wrapped": True}] * len(rows[0])}
            return [*_body(blocks[:at], False), table, *_body(blocks[at + 1 :], False)]
    if not blocks:
        return []
    return [{"type": "rich_text", "elements": _elements(blocks)}]


def _is_small(table: Table) -> bool:
    return len(table.rows) <= _MOST_ROWS and len(table.rows[0]) <= _MOST_COLUMNS


def _cell(cell: Line) -> Json:
    return {"type": "rich_text", "elements": [_section(list(cell) or [Span(" ")])]}


def _fits(blocks: list[Json]) -> bool:
    cells = [cell for block in blocks for row in block.get("rows", []) for cell in row]
    body = [block for block in (*blocks, *cells) if block["type"] == "rich_text"]
    notes = [block for block in blocks if block["type"] == "context"]
    is_short = _characters(body) <= _MOST_CHARACTERS and _characters(notes) <= _LONGEST_NOTE
    return is_short and len(json.dumps(body, ensure_ascii=False)) <= _MOST_JSON


def _characters(elements: list[Json]) -> int:
    return sum(len(each.get("text", "")) + _characters(each.get("elements", [])) for each in elements)


def _elements(blocks: list[Block]) -> list[Json]:
    elements: list[Json] = []
    for is_prose, group in groupby(blocks, key=_is_prose):
        if is_prose:
            spans = _joined([_worded(block) for block in group if isinstance(block, Paragraph)], "\n\n")
            after_list = bool(elements) and elements[-1]["type"] == "rich_text_list"
            if after_list:
                spans = [Span("\n"), *spans]
            elements.append(_section(spans))
        else:
            elements += [element for block in group for element in _set_apart(block)]
    return elements


def _is_prose(block: Block) -> bool:
    return isinstance(block, Paragraph) and not (block.starts_item or block.is_quoted)


def _worded(paragraph: Paragraph) -> list[Span]:
    if paragraph.is_heading:
        return [span.styled("bold") for span in paragraph.spans]
    return list(paragraph.spans)


def _set_apart(block: Block) -> list[Json]:
    if isinstance(block, CodeBlock):
        return [_section([Span(block.code)], "preformatted")]
    if isinstance(block, Table):
        return _table(block)
    if not block.starts_item:
        return [_section(_worded(block), "quote")]
    style: Json = {"style": "bullet"}
    if block.number is not None:
        style = {"style": "ordered", "offset": max(block.number - 1, 0)}
    place = {"indent": min(block.depth - 1, _DEEPEST_INDENT), "border": int(block.is_quoted)}
    return [{"type": "rich_text_list", **style, **place, "elements": [_section(_worded(block))]}]


def _table(table: Table) -> list[Json]:
    """A narrow table is a grid in a code block. A wide one is a list of records, which wraps well."""
    header, *rows = table.rows
    widths = [max(len(layout.plain(cell)) for cell in column) + 2 for column in zip(*table.rows, strict=True)]
    if sum(widths) <= _WIDEST_GRID or not rows:
        rule = tuple((Span("─" * (width - 2)),) for width in widths)
        lines = [_padded(row, widths) for row in (header, rule, *rows)]
        return [_section(_joined(lines, "\n"), "preformatted")]
    records = []
    for row in rows:
        fields = [
            [Span(f"{layout.plain(name)}: " if name else " ").styled("bold"), *cell]
            for name, cell in zip(header, row, strict=True)
        ]
        records.append(_section(_joined(fields, "\n")))
    return [{"type": "rich_text_list", "style": "bullet", "elements": records}]


def _padded(row: tuple[Line, ...], widths: list[int]) -> list[Span]:
    spans = []
    for cell, width in zip(row, widths, strict=True):
        spans += [*(Span(span.text, url=span.url) for span in cell), Span(" " * (width - len(layout.plain(cell))))]
    return spans


def _joined(lines: list[list[Span]], separator: str) -> list[Span]:
    return [span for line in lines for span in (Span(separator), *line)][1:]


def _section(spans: list[Span], kind: str = "section") -> Json:
    elements = []
    for (styles, url), alike in groupby(spans, key=lambda span: (span.styles, span.url)):
        element: Json = {"type": "link", "url": url} if url else {"type": "text"}
        element["text"] = layout.plain(alike) or " "
        if styles:
            element["style"] = dict.fromkeys(sorted(styles), True)
        elements.append(element)
    return {"type": f"rich_text_{kind}", "elements": elements}


def _mrkdwn(span: Span) -> str:
    text = _escaped(span.text)
    if "code" in span.styles:
        text = f"`{text}`"
    if span.url:
        return f"<{html.escape(span.url.replace('|', '%7C'), quote=False)}|{text}>"
    return text


def _escaped(text: str) -> str:
    return html.escape(text, quote=False).replace("@", "@" + INVISIBLE)


def _plain_text(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _button(index: int, button: Button) -> Json:
    style = {} if button.tone is Tone.PLAIN else {"style": button.tone.value}
    label = _plain_text(button.label)
    return {"type": "button", "action_id": f"say-{index}", "text": label, "value": button.command, **style}
