"""What people and models see of a file: its text in any encoding, or a notebook's cells."""

from dataclasses import dataclass

from core.encoding import decode
from core.errors import Refused
from sandbox import notebooks

MAX_TEXT_BYTES = 5 * 2**20
MAX_NOTEBOOK_BYTES = 100 * 2**20
LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@dataclass(frozen=True)
class Readable:
    text: str
    note: str
    """How the text was got from the file. It is empty if the file is that text in UTF-8."""


def size_limit(path: str) -> int:
    return MAX_NOTEBOOK_BYTES if notebooks.is_notebook(path) else MAX_TEXT_BYTES


def readable(path: str, content: bytes) -> Readable:
    """Return a file's text with plain newlines. What is not text is refused, saying what it is."""
    if content.startswith(LFS_POINTER):
        raise Refused(f"{path} is a Git LFS pointer; its content is not in the repository.")
    decoded = decode(content)
    if decoded.is_binary:
        raise Refused(f"{path} is a binary file of {len(content):,} bytes.")
    cells = notebooks.view(decoded.text) if notebooks.is_notebook(path) else None
    if cells is not None:
        return Readable(cells, notebooks.HOW_TO_EDIT)
    return Readable(decoded.text.replace("\r\n", "\n"), decoded.note)


def as_utf8(path: str, content: bytes) -> bytes:
    """Return the readable text in UTF-8, for tools that work on bytes. Any other file stays as it is."""
    try:
        found = readable(path, content)
    except Refused:
        return content
    return found.text.encode() if found.note else content
