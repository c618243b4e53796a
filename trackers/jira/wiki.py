"""This module writes and reads wiki markup, which Jira Data Center stores."""

import html
import re

from markdown_it.tree import SyntaxTreeNode

from core.markdown import INVISIBLE, code, fenced, parser
from trackers.rich_body import RichFormat

# Any other language puts an error message above the block.
_LANGUAGES = re.compile(
    r"actionscript|ada|applescript|bash|c|c#|c\+\+|cpp|css|erlang|go|groovy|haskell|html|java|javascript|js|json|lua"
    r"|objc|perl|php|python|r|ruby|scala|sh|sql|swift|visualbasic|xml|yaml"
)
_URL = r"https?://[\w./?=&#%:~+@-]*[\w/]"
_SPECIAL = re.compile(
    rf"(?P<url>{_URL})|(?P<entity>[\\|`]|&(?=#?\w+;)|(?:(?<=^h[1-6])|(?<=^bq))\.)"
    r"|[{}\[\]]|!(?!\s)|\?(?=\?)|^#|(?<![^\W_])[-*_+^~]|[-*_+^~](?![^\W_])"
    r"|\((?=(?:[ynix/?]|on|off|flag|flagoff)\))|[:;](?=[()]|[PpD]\b)"
)
_EFFECTS = {"strong": "*", "em": "_", "s": "-"}


def _write(markdown: str, mark: str | None) -> str:
    blocks = [_block(node, "") for node in SyntaxTreeNode(parser().parse(markdown)).children]
    if mark:
        blocks.append(f"{{anchor:threadsmith-{mark}}}")
    return "\n\n".join(blocks)


def _block(node: SyntaxTreeNode, bullets: str) -> str:
    match node.type:
        case "fence" | "code_block":
            return _code_block(node.content.removesuffix("\n"), "".join(re.findall(r"^[\w+#-]+", node.info.strip())))
        case "paragraph":
            text = _inline(node)
            if node.parent and node.parent.type == "blockquote":
                return "bq. " + text.replace("\n", " \\\\ ")
            return text
        case "heading":
            return f"{node.tag}. " + _inline(node).replace("\n", " ")
        case "hr":
            return "----"
        case "tr":
            bar = "||" if node.children[0].type == "th" else "|"
            return bar + "".join((_inline(cell) or " ") + bar for cell in node.children)
    bullets += {"bullet_list": "*", "ordered_list": "#"}.get(node.type, "")
    inner = "\n".join(_block(child, bullets) for child in node.children)
    if node.type == "list_item":
        return f"{bullets} {inner}"
    return inner


def _code_block(text: str, language: str) -> str:
    """Write a code block. Nothing can be escaped in a block, so it goes in a macro whose name it does not hold."""
    held = text.lower()
    if "{code" not in held and (_LANGUAGES.fullmatch(language) or "{noformat" in held):
        known = language if _LANGUAGES.fullmatch(language) else "none"
        return f"{{code:{known}}}\n{text}\n{{code}}"
    text = re.sub(r"(?i)\{(?=noformat)", "{" + INVISIBLE, text)
    title = f":title={language}" if language else ""
    return f"{{noformat{title}}}\n{text}\n{{noformat}}"


def _inline(node: SyntaxTreeNode) -> str:
    if node.type == "text":
        return _escaped(node.content)
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type == "code_inline":
        text = _escaped(node.content.strip())
        if not text:
            return ""
        if _inside_word(node):
            return "{{{}" + text + "{}}}"
        return "{{" + text + "}}"
    inner = "".join(map(_inline, node.children))
    sign = _EFFECTS.get(node.type)
    if sign:
        if _inside_word(node):
            return f"{{{sign}}}{inner}{{{sign}}}"
        return sign + inner + sign
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    if not address.startswith(("https://", "http://", "mailto:")):  # "~dana" as an address is a mention
        return inner
    if inner in ("", address):
        return f"[{address}]"
    return f"[{' '.join(inner.split())}|{address}]"


def _inside_word(node: SyntaxTreeNode) -> bool:
    before = node.previous_sibling
    after = node.next_sibling
    return bool((before and before.content[-1:].isalnum()) or (after and after.content[:1].isalnum()))


def _escaped(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        if found["url"]:
            return found["url"]
        if found["entity"]:
            return f"&#{ord(found[0])};"
        return "\\" + found[0]

    return _SPECIAL.sub(escape, text)


_MARK = re.compile(r"^\{anchor:threadsmith-(\w+)\}\s*\Z", re.MULTILINE)
_VERBATIM = re.compile(
    r"(?<![\\{])\{(?P<macro>code|noformat)(?::(?P<options>[^}\n]{0,200}))?\}\n?(?P<code>.*?)(?:\{(?P=macro)\}|\Z)"
    r"|^```[^`\n]*\n.*?(?:^```$|\Z)",
    re.DOTALL | re.MULTILINE,
)
_MARKUP = re.compile(
    rf"(?P<url>{_URL})|(?P<newline> ?\\\\ ?)|(?P<escaped>\\[^\w\s]|\\_|&#?\w+;)"
    r"|\{\{(?:\{\})?(?P<code>(?:\\.|[^\\]){1,1000}?)(?:\{\})?\}\}"
    r"|\[(?:(?P<label>(?:\\.|[^\\\[\]|])*)\|)?(?P<address>(?:https?://|mailto:|~)[^\[\]|]+)(?:\|[^\[\]]*)?\]"
    r"|\{(?P<braced>[*_-])\}(?P<within>.{1,1000}?)\{(?P=braced)\}"
    r"|(?<![^\W_])(?P<sign>[*_-])(?![\s*-]|(?P=sign))(?P<inner>.{1,1000}?)(?<![\s\\])(?P=sign)(?![^\W_])"
    r"|\{(?:color|panel|quote|anchor)(?::[^{}]*)?\}"
)
_LINE = re.compile(r"\s*(?:h(?P<level>[1-6])\. +|(?P<quote>bq\. +)|(?P<bullets>[*#]+|-) +|(?P<row>(?=\|)))?")


def _read(stored: str | None) -> tuple[str, str | None]:
    text = (stored or "").replace("\r\n", "\n").replace("\xa0", " ")
    marked = _MARK.search(text)
    if marked:
        text = text[: marked.start()]
    parts = []
    at = 0
    for found in _VERBATIM.finditer(text):
        language = re.match(r"(?:title=|language=)?(?!none)([\w+#-]+)(?:\||$)", found["options"] or "")
        block = found[0]
        if found["macro"]:
            block = fenced(found["code"], language[1] if language else "")
        parts += [_prose(text[at : found.start()]), block]
        at = found.end()
    mark = marked[1] if marked else None
    return "\n\n".join(filter(None, [*parts, _prose(text[at:])])), mark


def _prose(text: str) -> str:
    def quoted(found: re.Match[str]) -> str:
        return "".join(f"\nbq. {line}" for line in found[1].strip().split("\n")) + "\n\n"

    text = re.sub(r"(?s)(?<!\\)\{quote\}(.*?)\{quote\}", quoted, text)
    return "\n".join(map(_line, text.split("\n"))).strip()


def _line(line: str) -> str:
    start = _LINE.match(line)
    assert start  # every part of the pattern is optional
    text = _MARKUP.sub(_markdown, line[start.end() :])
    if start["level"] or start["quote"]:
        return f"{'#' * int(start['level'] or 0) or '>'} {text}"
    bullets = start["bullets"]
    if bullets:
        indent = "".join("   " if bullet == "#" else "  " for bullet in bullets[:-1])
        marker = "1." if bullets[-1] == "#" else "-"
        return f"{indent}{marker} {text}"
    if text.startswith("||"):
        return text.replace("||", "|") + "\n|" + "---|" * (text.count("||") - 1)
    return text


def _markdown(found: re.Match[str]) -> str:
    if found["newline"]:
        return " "
    if found["escaped"]:
        return re.sub(r"[`~*|]", r"\\\g<0>", _unescaped(found[0]))
    if found["code"]:
        return code(re.sub(r"\\[^\w\s]|\\_|&#?\w+;", lambda part: _unescaped(part[0]), found["code"]))
    address = found["address"]
    if address:
        if address.startswith("~"):
            return "@" + address[1:]
        if found["label"]:
            return f"[{_MARKUP.sub(_markdown, found['label'])}]({address})"
        return f"<{address}>"
    sign = {"*": "**", "_": "*", "-": "~~"}.get(found["sign"] or found["braced"])
    if sign:
        return sign + _MARKUP.sub(_markdown, found["inner"] or found["within"]) + sign
    return found["url"] or ""


def _unescaped(escape: str) -> str:
    if escape.startswith("\\"):
        return escape[1]
    return html.unescape(escape)


WIKI = RichFormat(
    "Jira", 32_767, _write, _read, "both {code} and {noformat}, which wiki markup cannot quote, or a non-breaking space"
)
