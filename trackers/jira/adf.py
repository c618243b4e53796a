"""This module writes and reads the Atlassian Document Format, which Jira Cloud stores."""

from collections.abc import Iterator
from datetime import UTC, datetime
from html import escape
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from core.markdown import parser
from trackers.html_body import to_markdown
from trackers.rich_body import RichFormat

Node = dict[str, Any]

_MARKS = {"strong": "strong", "em": "em", "s": "strike"}
_TABLE_PARTS = {"tr": "tableRow", "th": "tableHeader", "td": "tableCell"}
_TAGS = {
    **{ours: tag for tag, ours in (_MARKS | _TABLE_PARTS).items()},
    **dict.fromkeys(("bulletList", "taskList", "decisionList"), "ul"),
    **dict.fromkeys(("listItem", "decisionItem"), "li"),
    **dict.fromkeys(("blockquote", "panel"), "blockquote"),
    "paragraph": "p",
    "table": "table",
    "code": "code",
    "hardBreak": "br",
    "rule": "hr",
}


def _write(markdown: str, mark: str | None) -> Node:
    """Convert Markdown to a document.

    A document has no hidden place for the mark, which travels beside it as a property.
    """
    return {"type": "doc", "version": 1, "content": _blocks(SyntaxTreeNode(parser().parse(markdown)), nested=False)}


def _blocks(parent: SyntaxTreeNode, *, nested: bool = True) -> list[Node]:
    return [block for node in parent.children for block in _block(node, nested)] or [{"type": "paragraph"}]


def _block(node: SyntaxTreeNode, nested: bool) -> Iterator[Node]:
    """Convert a block.

    Lists and quotes may hold only paragraphs, lists and code, so anything else in them is flattened.
    """
    match node.type:
        case "fence" | "code_block":
            language = {"attrs": {"language": node.info.split()[0]}} if node.info.strip() else {}
            yield {"type": "codeBlock", **language, "content": list(_text(node.content.removesuffix("\n"), []))}
        case "bullet_list":
            yield {"type": "bulletList", "content": _blocks(node)}
        case "ordered_list":
            yield {"type": "orderedList", "attrs": {"order": node.attrs.get("start", 1)}, "content": _blocks(node)}
        case "list_item":
            yield {"type": "listItem", "content": _blocks(node)}
        case "paragraph" | "inline":
            yield {"type": "paragraph", "content": list(_inline(node, []))}
        case "heading" if not nested:
            yield {"type": "heading", "attrs": {"level": int(node.tag[1])}, "content": list(_inline(node, []))}
        case "blockquote" if not nested:
            yield {"type": "blockquote", "content": _blocks(node)}
        case "hr" if not nested:
            yield {"type": "rule"}
        case "table" | "tr" | "th" | "td" if not nested:
            yield {"type": _TABLE_PARTS.get(node.type, "table"), "content": _blocks(node, nested=False)}
        case _:
            yield from _blocks(node, nested=nested)


def _inline(node: SyntaxTreeNode, marks: list[Node]) -> Iterator[Node]:
    if node.type in ("softbreak", "hardbreak"):
        yield {"type": "hardBreak"}
    elif node.type == "code_inline":
        yield from _text(node.content, [*(mark for mark in marks if mark["type"] == "link"), {"type": "code"}])
    elif node.type == "text":
        yield from _text(node.content, marks)
    else:
        address = node.attrs.get("href") or node.attrs.get("src")
        own: Node = {"type": _MARKS.get(node.type)}
        if address:
            own = {"type": "link", "attrs": {"href": address}}
        if own["type"] and all(mark["type"] != own["type"] for mark in marks):
            marks = [*marks, own]
        for child in node.children:
            yield from _inline(child, marks)
        if not node.children:
            yield from _text(str(address or ""), marks)


def _text(text: str, marks: list[Node]) -> Iterator[Node]:
    if text:
        leaf: Node = {"type": "text", "text": text}
        if marks:
            leaf["marks"] = marks
        yield leaf


def _read(document: Node | None) -> tuple[str, None]:
    return to_markdown(_html(document or {"type": "doc"}), plain_spaces=False), None


def _html(node: Node) -> str:
    """Convert a node to HTML. A node that is not known here still gives its words."""
    attrs = node.get("attrs") or {}
    inner = "".join(map(_html, node.get("content") or ()))
    kind = node["type"]
    match kind:
        case "text":
            inner = escape(node["text"])
            for mark in sorted(node.get("marks", ()), key=lambda mark: mark["type"] != "code"):
                if mark["type"] == "link":
                    inner = f'<a href="{escape(mark["attrs"]["href"])}">{inner}</a>'
                elif mark["type"] in _TAGS:
                    tag = _TAGS[mark["type"]]
                    inner = f"<{tag}>{inner}</{tag}>"
            return inner
        case "codeBlock":
            return f'<pre><code class="language-{escape(attrs.get("language") or "")}">{inner}\n</code></pre>'
        case "heading":
            return f"<h{attrs['level']}>{inner}</h{attrs['level']}>"
        case "orderedList":
            return f'<ol start="{attrs.get("order", 1)}">{inner}</ol>'
        case "taskItem" | "blockTaskItem":
            tick = "x" if attrs.get("state") == "DONE" else " "
            return f"<li>[{tick}] {inner}</li>"
        case "date":
            return f"{datetime.fromtimestamp(int(attrs['timestamp']) / 1000, UTC):%Y-%m-%d}"
        case "media" | "mediaInline":
            return f"(attached: {escape(attrs.get('alt') or 'a file')}) "
        case "hardBreak" | "rule":
            return f"<{_TAGS[kind]}>"
    words = next((escape(attrs[key]) for key in ("text", "url", "title", "shortName") if attrs.get(key)), "")
    unknown = "div" if inner or kind in ("blockCard", "embedCard") else "span"
    tag = _TAGS.get(kind) or unknown
    return f"<{tag}>{words}{inner}</{tag}>"


ADF = RichFormat("Jira", 32_767, _write, _read, "control characters")
