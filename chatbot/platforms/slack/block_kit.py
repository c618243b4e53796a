"""This module renders a neutral post as Block Kit.

Text goes into `rich_text`, which Slack never searches for mentions or markup.
"""

import html
import json
from itertools import groupby

from chatbot.platforms import layout
from chatbot.platforms.chat import Button, Post, Tone
from chatbot.platforms.layout import Block, Line, Paragraph, Span, Table
from chatbot.platforms.slack.api import Json
from core.markdown import INVISIBLE, CodeBlock

TEXT_LIMIT = 8000
_MOST_CHARACTERS = 12_000
_MOST_JSON = 40_000
_LONGEST_NOTE = 3000
_WIDEST_GRID = 72  # a code block wraps beyond about this, which scrambles columns
_DEEPEST_INDENT = 6


def render(post: Post) -> Json:
    """Return the arguments of `chat.postMessage` and `chat.update`."""
    blocks = _blocks(layout.formatted(post))
    if not _fits(blocks):
        blocks = _blocks(layout.as_written(post))
    return {"text": _escaped(layout.summary(post)), "blocks": blocks, "parse": "none"}


def _blocks(post: layout.Layout) -> list[Json]:
    facts = [[Span(f"{label}: ").styled("bold"), *value] for label, value in post.facts]
    note = "".join(map(_mrkdwn, post.note))  # small print exists only in mrkdwn
    blocks = [
        post.title and {"type": "header", "text": _plain_text(post.title)},
        facts and {"type": "rich_text", "elements": [_section(_joined(facts, "\n"))]},
        post.blocks and {"type": "rich_text", "elements": _elements(post.blocks)},
        note.strip() and {"type": "context", "elements": [{"type": "mrkdwn", "text": note, "verbatim": True}]},
        post.buttons and {"type": "actions", "elements": [_button(*numbered) for numbered in enumerate(post.buttons)]},
    ]
    return [block for block in blocks if block]


def _fits(blocks: list[Json]) -> bool:
    body, notes = ([block for block in blocks if block["type"] == kind] for kind in ("rich_text", "context"))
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
