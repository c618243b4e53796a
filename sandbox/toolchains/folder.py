"""What a language's detector is given, and what it gives back."""

import json
import posixpath
import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from sandbox.needs import RuntimeName
from sandbox.source import Source


@dataclass(frozen=True)
class Part:
    """One project in a repository. Its commands run from its folder."""

    folder: str
    description: str
    suffixes: tuple[str, ...]
    setup: str | None
    checks: tuple[str, ...]
    covers_nested: bool = True
    """Whether its checks include the projects of the same language below it."""
    language: RuntimeName | None = None

    @property
    def origin(self) -> str:
        return f"the files of a {self.description} project"

    def holds(self, path: str) -> bool:
        return not self.folder or path.startswith(f"{self.folder}/")


class Folder:
    """One folder of a commit. A missing or broken manifest reads as empty: its own tool reports it during setup."""

    def __init__(self, source: Source, path: str) -> None:
        self.path = path
        self._source = source

    @cached_property
    def files(self) -> list[str]:
        """Return every path below, relative to this folder."""
        return self._source.files_in(self.path)

    def has(self, *names: str) -> bool:
        return any(self._source.entry(posixpath.join(self.path, name)) for name in names)

    def has_around(self, name: str) -> bool:
        """Return whether this folder or one above it has the file, as a workspace's root has its lock file."""
        folders = [PurePosixPath(self.path), *PurePosixPath(self.path).parents]
        return any(self._source.entry(str(folder / name)) for folder in folders)

    def matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).fullmatch, self.files))

    def ending_in(self, *suffixes: str) -> list[str]:
        """Return the folder's own files that have one of these endings."""
        return [name for name in self._source.files_in(self.path, nested=False) if name.endswith(suffixes)]

    def text(self, *names: str) -> str:
        return "\n".join(filter(None, (self._source.text_or_empty(posixpath.join(self.path, name)) for name in names)))

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """Return the table under these keys in a TOML or JSON file."""
        try:
            parse = json.loads if name.endswith(".json") else tomllib.loads
            found = parse(self.text(name))
        except ValueError:
            return {}
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


def described(language: str, tools: list[str], manifest: str, frameworks: tuple[str, ...]) -> str:
    """Return a description such as "Python (Django, pip, pytest)"."""
    named = [name for name in frameworks if re.search(rf"(?<![\w-]){re.escape(name)}\b", manifest, re.IGNORECASE)]
    return f"{language} ({', '.join([*named, *tools])})" if named or tools else language
