"""Changes a file's text and keeps every other byte: its encoding, its byte order mark and its line ends."""

import codecs
import difflib
import re
from os.path import commonprefix

from core.errors import Refused


def decoded(content: bytes) -> tuple[str, str]:
    """Return the text, and the encoding that gives the same bytes back. Latin-1 does so for any bytes."""
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    try:
        return content.decode(encoding), encoding
    except UnicodeDecodeError:
        return content.decode("latin-1"), "latin-1"


def edited(text: str, old: str, new: str, path: str) -> str:
    """Return the text with `new` in the one place where `old` stands."""
    start, end = _only_match(text, old, path)
    line = text[start : text.find("\n", end) + 1] or text
    return text[:start] + _replacement(text[start:end], old, new, line) + text[end:]


def _replacement(matched: str, old: str, new: str, line: str) -> str:
    """Give what the coder kept its real bytes back: it reads CRLF as LF, and what is not UTF-8 as U+FFFD."""
    old = old.replace("\r\n", "\n")
    new = new.replace("\r\n", "\n")
    real = re.findall(r"\r\n|.", matched, re.DOTALL)
    head = len(commonprefix([old, new]))  # noqa: RUF071 (these are not paths)
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    lines = dict(zip(old.split("\n"), re.split(r"\r?\n", matched), strict=False))
    middle = "\n".join(lines.get(text, text) for text in new[head : len(new) - tail].split("\n"))
    return "".join([*real[:head], with_line_ends_of(line, middle), *real[len(real) - tail :]])


def with_line_ends_of(model: str, text: str) -> str:
    if model.count("\r\n") * 2 > model.count("\n"):
        return re.sub(r"\r?\n", "\r\n", text)
    return text


def _only_match(text: str, old: str, path: str) -> tuple[int, int]:
    if not old:
        raise Refused(f"Give the text to replace in {path}; it cannot be empty.")
    pattern = re.escape(old.replace("\r\n", "\n")).replace("\\\n", r"(?:\r\n|(?<!\r)\n)")
    pattern = pattern.replace("\ufffd", "[\x80-\xff\ufffd]")
    found = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
    if len(found) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start, _ in found[:10])
        raise Refused(f"That text stands {len(found)} times in {path} (lines {lines}). Include more lines around it.")
    if not found:
        lines_there = text.replace("\r\n", "\n").split("\n")
        nearest = difflib.get_close_matches(max(old.split("\n"), key=len)[:300], lines_there, n=1)
        hint = ""
        if nearest:
            hint = f" The nearest is line {lines_there.index(nearest[0]) + 1}: {nearest[0]!r}."
        raise Refused(f"That text is not in {path}. It must match exactly, white space included.{hint}")
    return found[0]
