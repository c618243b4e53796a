"""Works out how a repository is set up and checked, from its files alone."""

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sandbox.needs import RuntimeName
from sandbox.settings import CodeSettings
from sandbox.source import Source
from sandbox.toolchains.compiled import C_SUFFIXES, dotnet, go, java, make, rust
from sandbox.toolchains.folder import Folder, Part
from sandbox.toolchains.node import node
from sandbox.toolchains.python import python

_DETECTORS: dict[RuntimeName, Callable[[Folder], Part | None]] = {
    "python": python,
    "node": node,
    "go": go,
    "rust": rust,
    "java": java,
    "dotnet": dotnet,
}
_MAX_DEPTH = 3
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)([._][^/]+|docs?|examples?|samples?|benchmarks?|tests?|testdata|(__)?fixtures(__)?|templates?|vendor"
    r"|third[_-]party|node_modules)(/|$)",
    re.IGNORECASE,
)
_DEPENDENCY_FILE = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm|yarn|bun|Cargo)\.lock|bun\.lockb"
    r"|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+\.(txt|in)"
    r"|package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|\.npmrc|\.yarnrc(\.yml)?"
    r"|go\.(mod|sum|work|work\.sum)|Cargo\.toml|rust-toolchain(\.toml)?"
    r"|pom\.xml|[^/]+\.gradle(\.kts)?|gradle\.lockfile|[^/]+\.versions\.toml|(gradle|maven)-wrapper\.properties"
    r"|[^/]+\.(cs|fs|vb)proj|Directory\.(Packages|Build)\.props|packages\.lock\.json|global\.json|(?i:nuget\.config)"
    r"|\.gitmodules)$"
)


@dataclass(frozen=True)
class Toolchain:
    """How a repository is set up and checked. `setup` and `checks` are shell commands, run from its root."""

    description: str
    setup: str | None
    checks: tuple[str, ...]


def detect(source: Source, settings: CodeSettings, touched: Sequence[str] = ()) -> Toolchain:
    """Return the configured commands, or else those of the parts that own the `touched` paths (all, if none does)."""
    parts = touched_parts(parts_of(source), settings, touched)
    setup = " && ".join(from_root(part.folder, part.setup) for part in parts if part.setup)
    checks = [from_root(part.folder, check) for part in parts for check in part.checks]
    if settings.setup is not None:
        setup = settings.setup.strip()
    if settings.verify is not None:
        checks = settings.verify
    names = [f"{part.description} in {part.folder}/" if part.folder else part.description for part in parts]
    return Toolchain("; ".join(names) or "No known build system", setup or None, tuple(checks))


def is_dependency_file(path: str) -> bool:
    """Return whether the file says what `setup` installs."""
    return _DEPENDENCY_FILE.search(path) is not None


def touched_parts(parts: list[Part], settings: CodeSettings, touched: Sequence[str]) -> list[Part]:
    """Return the parts that own the paths, or all if none does. Configured checks may need any part's dependencies."""
    if settings.verify:
        return parts
    owners = [owner for path in touched for owner in _owners(parts, path)]
    return [part for part in parts if part in owners] or parts


def is_the_product(folder: str) -> bool:
    """Return whether a folder is outside the examples, docs, tests and vendored code."""
    return not _NOT_THE_PRODUCT.search(folder)


def parts_of(source: Source) -> list[Part]:
    names = sorted({posixpath.dirname(path) for path in source.entries if path.count("/") <= _MAX_DEPTH} | {""})
    folders = [Folder(source, name) for name in names if is_the_product(name)]
    parts: list[Part] = []
    for language, detector in _DETECTORS.items():
        found: list[Part] = []
        for folder in folders:
            covered = any(part.checks and part.covers_nested and part.holds(f"{folder.path}/") for part in found)
            part = None if covered else detector(folder)
            if part:
                found.append(replace(part, language=language))
        parts += found
    checked = [part for part in parts if part.checks]
    makefile = make(folders[0])
    by_make = [makefile] if makefile else []
    if not checked:
        return [part for part in parts if not part.folder] + by_make
    # Elsewhere a Makefile only wraps the checks that are already found.
    is_c_project = all(part.folder for part in checked) and any(path.endswith(C_SUFFIXES) for path in source.entries)
    return by_make + checked if is_c_project else checked


def _owners(parts: list[Part], path: str) -> list[Part]:
    """Return the innermost parts around a file, preferring those of its language."""
    around = [part for part in parts if part.holds(path)]
    around = [part for part in around if path.endswith(part.suffixes)] or around
    return [part for part in around if len(part.folder) == max(len(other.folder) for other in around)]


def from_root(folder: str, command: str) -> str:
    return f"(cd {shlex.quote('./' + folder)} && {command})" if folder else command
