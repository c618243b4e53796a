"""Parser rules under which all of a text is shown.

Standard Markdown silently drops a row's surplus cells, link definitions, link titles, the words after a fence's
language and whatever is nested too deeply. A person who approves a card must have seen those too.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_block.table import getLine, table
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_PIPE = re.compile(r"(?<!\\)\|")
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)")
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}")
_WEB_ADDRESS = re.compile(r"https?://[^/]|mailto:.")


def keep_all_text(parser: MarkdownIt) -> None:
    """Install the rules. A row that was mended has its old and its new source under `mended` in its token's `meta`."""
    parser.disable("reference")
    parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
    parser.block.ruler.before("blockquote", "too_deep", _too_deep)
    parser.core.ruler.push("hidden_text", _show_hidden_text)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    first = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    tokens = state.tokens[first:]
    width = sum(token.type == "th_open" for token in tokens)
    cells = [token for token in tokens if token.type == "inline"]
    for number, row in enumerate(token for token in tokens if token.type == "tr_open"):
        assert row.map
        line = getLine(state, row.map[0]).strip()
        if len(_cells(line)) > width:
            contents = _fitted(line, width)
            row.meta["mended"] = (line, f"| {' | '.join(contents)} |")
            for cell, content in zip(cells[number * width : (number + 1) * width], contents, strict=True):
                cell.content = content.replace("\\|", "|")
    return True


def _cells(line: str) -> list[str]:
    return _PIPE.split(re.sub(r"^\||(?<!\\)\|$", "", line))


def _fitted(line: str, width: int) -> list[str]:
    """Split a row that has too many cells. A pipe in code is text, and any surplus that remains joins the last cell."""
    cells = _cells(_CODE_SPAN.sub(lambda span: _PIPE.sub(r"\\|", span[0]), line))
    cells += [""] * (width - len(cells))
    return [cell.strip() for cell in (*cells[: width - 1], "\\|".join(cells[width - 1 :]))]


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read a paragraph where one more list, which takes two levels, would reach the parser's limit."""
    return state.level + 2 >= state.md.options.maxNesting and paragraph(state, start, end, silent)


def _show_hidden_text(state: StateCore) -> None:
    tokens = []
    for token in state.tokens:
        if token.type == "fence" and not _LANGUAGE.fullmatch(token.info.strip()):
            caption = Token("inline", "", 0, children=[_text(token.info.strip())])
            tokens += [Token("paragraph_open", "p", 1), caption, Token("paragraph_close", "p", -1)]
        if token.children:
            token.children = list(_plain_links(token.children, state.md))
        tokens.append(token)
    state.tokens[:] = tokens


def _plain_links(tokens: list[Token], parser: MarkdownIt) -> Iterator[Token]:
    """Leave only links that every format can hold: to the web, with a label, with no title, and not in another link."""
    links: list[tuple[int, Token]] = []
    for at, token in enumerate(tokens):
        if token.type == "link_open":
            if not links and _is_on_the_web(token):
                yield token
            links.append((at, token))
        elif token.type == "link_close":
            start, link = links.pop()
            label = "".join(each.content for each in tokens[start:at]).strip()
            address = parser.normalizeLinkText(str(link.attrs["href"]))
            if not links and _is_on_the_web(link):
                if not label:
                    yield _text(address)
                yield token
            elif address not in ("", label):
                yield _text(f" ({address})")
            yield from _title(link)
        elif token.type == "image":
            if links or not _is_on_the_web(token):
                yield _text(f"![{token.content}]({token.attrs['src']})")
            else:
                yield token.copy(children=[_text(token.content)] if token.content else [])
            yield from _title(token)
        else:
            yield token


def _is_on_the_web(token: Token) -> bool:
    return _WEB_ADDRESS.match(str(token.attrs.get("href") or token.attrs.get("src"))) is not None


def _title(token: Token) -> Iterator[Token]:
    title = token.attrs.pop("title", None)
    if title:
        yield _text(f" ({title})")


def _text(content: str) -> Token:
    return Token("text", "", 0, content=" ".join(content.split("\n")))
