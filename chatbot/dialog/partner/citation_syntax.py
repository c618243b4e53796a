"""Finds a path and its line numbers in a text.

No pattern can tell where a path begins if it holds spaces, or if the sentence around it has none. So the repository
decides: the longest path that exists is the one that is meant.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_LONGEST_PATH = 300
_LINES = r"(?:[:：]L?|#L|,? \(?lines? )(?P<first>\d{1,7})(?:(?:[-–〜]| to )L?(?P<last>\d{1,7}))?(?::\d+)?"
_ADDRESS_OR_LINES = re.compile(rf"https?://[!-~]+|(?<=\S){_LINES}(?![\dA-Za-z_/])")
_SPAN = re.compile(rf"`(?P<path>[^`\s][^`]{{0,{_LONGEST_PATH}}}?){_LINES}`")
# A path is read from its end, so this pattern is for reversed text. Its brackets come in pairs.
_REVERSED_PATH = re.compile(r"(?:[_\[\]()]\\|[\w@+$./-]|\)[\w.@-]+\(|\]{1,2}\\?[\w.=-]+\[{1,2}\\?)*")
_IN_A_FOLDER = re.compile(r"[A-Za-z0-9)\]]/")

Exists = Callable[[str], bool]


@dataclass(frozen=True)
class Citation:
    text: str
    """As it was written, without a span's backticks."""
    start: int
    path: str
    first: int
    last: int


def in_prose(prose: str, exists: Exists) -> Iterator[Citation]:
    """Yield all that has the form of a citation, which a time or a host with its port has too."""
    at = 0
    for lines in _ADDRESS_OR_LINES.finditer(prose):
        if lines["first"]:
            before = prose[max(at, lines.start() - _LONGEST_PATH) : lines.start()].rpartition("\n")[2]
            path = _path_ending(before, exists)
            if path:
                yield _citation(path, lines.start() - len(path), path + lines[0], lines)
        at = lines.end()


def in_span(span: str, exists: Exists) -> Citation | None:
    """Return the citation that fills a code span. A command that ends in one, such as `vim cart.py:2`, is none."""
    found = _SPAN.fullmatch(span)
    if not found:
        return None
    path = found["path"]
    words = path.split()
    is_path = all(_word_ending(word) == word for word in words) and not exists(_plain(words[-1]))
    if is_path or exists(_plain(path)):
        return _citation(path, 1, span[1:-1], found)
    return None


def _citation(path: str, start: int, text: str, lines: re.Match[str]) -> Citation:
    first = int(lines["first"])
    return Citation(text, start, _plain(path), first, int(lines["last"] or first))


def _plain(path: str) -> str:
    return re.sub(r"\\(?=[_\[\]()])", "", path).removeprefix("./").removeprefix("/")


def _word_ending(text: str) -> str:
    found = _REVERSED_PATH.match(text[::-1])
    assert found  # the pattern matches nothing too
    return found[0][::-1]


def _path_ending(text: str, exists: Exists) -> str:
    """Return the path with which the text ends, or nothing."""
    word = _word_ending(text)
    word_start = len(text) - len(word)
    folder = _IN_A_FOLDER.search(text, word_start)
    last_start = folder.start() if folder else len(text) - 1
    starts = [at for at in range(last_start + 1) if at in (0, word_start) or not _continues_a_name(text[at - 1])]
    for start in starts:
        if exists(_plain(text[start:])):
            return text[start:]
    if re.search(r"[A-Za-z0-9]:\Z", text[:word_start]):  # the rest of an address
        return ""
    after_a_word = [at for at in starts if at > word_start and text[at - 1].isalpha() and text[at].isalnum()]
    start = next((at for at in after_a_word if text[at].isascii()), word_start)
    return text[start:].lstrip("+-")


def _continues_a_name(character: str) -> bool:
    """Return whether a path cannot begin after it. Scripts without capitals join a word to what follows."""
    return character.lower() != character.upper() or character.isdigit() or character in "_./-@"
