"""Searches the files that `git grep` cannot read as they are stored, and names those that nothing can search."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pygit2

from core.errors import Refused
from sandbox import notebooks
from sandbox.readable import LFS_POINTER, readable, size_limit

_NAMED = 3
_BLOBS_KEPT = 500_000
_PATH_OF_HIT = re.compile(r"(.+?):\d+(:|$)")


class Form(Enum):
    """How a file is stored. The value describes the files that are not searched."""

    PLAIN = "plain"
    CONVERTED = "converted"
    BINARY = "binary"
    LFS = "in Git LFS"
    LARGE = "too large"
    ABSENT = "not fetched"


_forms: dict[tuple[str, bool], Form] = {}
"""By blob, so that a new commit costs only what it changed."""


def unusual_files(repository: pygit2.Repository, blobs: Mapping[str, str]) -> dict[str, Form]:
    """Return the form of each file that is not plain UTF-8. `blobs` gives their ids by path."""
    if len(_forms) > _BLOBS_KEPT:
        _forms.clear()
    found: dict[str, Form] = {}
    for path, blob in blobs.items():
        key = (blob, notebooks.is_notebook(path))
        form = _forms.get(key) or _form(repository, path, blob)
        if form is not Form.ABSENT:
            _forms[key] = form
        if form is not Form.PLAIN:
            found[path] = form
    return found


def _form(repository: pygit2.Repository, path: str, id: str) -> Form:
    blob = repository.get(id)
    if not isinstance(blob, pygit2.Blob):
        return Form.ABSENT
    if blob.size > size_limit(path):
        return Form.LARGE if blob.is_binary or notebooks.is_notebook(path) else Form.PLAIN
    content = blob.data
    if content.startswith(LFS_POINTER):
        return Form.LFS
    if content.startswith(b"%PDF-"):  # it may hold no NUL
        return Form.BINARY
    try:
        is_converted = readable(path, content).note or notebooks.is_notebook(path)
    except Refused:
        return Form.BINARY
    return Form.CONVERTED if is_converted else Form.PLAIN


def is_under(path: str, scopes: Sequence[str]) -> bool:
    """Return whether a path is one of these files, is in one of these folders, or matches one of these globs."""
    return any(path == scope or path.startswith(f"{scope}/") or fnmatchcase(path, scope) for scope in scopes)


def path_of(hit: str) -> str:
    found = _PATH_OF_HIT.match(hit)
    return found[1] if found else ""


def unsearched(forms: Mapping[str, Form]) -> str:
    """Return words that count and name the files that cannot be searched, or nothing if there are none."""
    groups = defaultdict(list)
    for path, form in forms.items():
        if form is not Form.CONVERTED:
            groups[form].append(path)
    parts = []
    for form, paths in groups.items():
        more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
        parts.append(f"{', '.join(paths[:_NAMED])}{more} ({form.value})")
    return "; ".join(parts)


@dataclass(frozen=True)
class Converted:
    """Files to search by their readable text."""

    git_dir: Path
    blobs: Mapping[str, str]

    async def search(self, grep: Callable[[Path], Awaitable[list[str]]]) -> list[str]:
        """Have `grep` search a folder of the texts, and return its lines with the files' own paths."""
        if not self.blobs:
            return []
        paths = list(self.blobs)
        with TemporaryDirectory() as folder:
            await asyncio.to_thread(self._write, Path(folder))
            lines = await grep(Path(folder))
        hits = (line.partition(":") for line in lines)
        return [f"{paths[int(number)]}:{rest}" for number, _, rest in hits if rest]

    def _write(self, folder: Path) -> None:
        # They are numbered, because a path from a repository must not choose where we write.
        for number, (path, blob) in enumerate(self.blobs.items()):
            (folder / f"{number:07}").write_bytes(_text(self.git_dir, path, blob))


@lru_cache(256)
def _text(git_dir: Path, path: str, blob: str) -> bytes:
    return readable(path, pygit2.Repository(str(git_dir)).odb.read(blob)[1]).text.encode()
