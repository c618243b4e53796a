"""What every role is told about a repository before it starts: its map, its rules and its context."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from agent.settings import AgentSettings
from core.markdown import rewrite_prose
from core.templates import wrap_untrusted
from sandbox.index.code_index import CodeIndex
from sandbox.source import Source

FOLDER_RULES = ("AGENTS.md", "CLAUDE.md")
_IMPORT = re.compile(r"(?<![^\s(*])@([^\s()*]+)")
_IMPORT_HOPS = 5
_RULES = (
    *FOLDER_RULES,
    ".agentsmith/coding-principles.md",
    ".agentsmith/contexts/*/coding-principles.md",
    "CONTRIBUTING.md",
)
_CONTEXT = (".agentsmith/context.yaml", ".agentsmith/contexts/*/context.yaml")


async def code_map(name: str, source: Source, index: CodeIndex, settings: AgentSettings) -> str:
    outline = await index.project_map(source, settings.share_of_window(0.1, 3000), settings.max_listed_paths)
    return wrap_untrusted(outline, "code_map", repository=name)


def rules(name: str, source: Source, settings: AgentSettings) -> str:
    return _documents(name, source, _RULES, "rules", settings.share_of_window(0.08, 5000))


def context(name: str, source: Source, settings: AgentSettings) -> str:
    return _documents(name, source, _CONTEXT, "context", settings.share_of_window(0.04, 2500))


def _documents(name: str, source: Source, patterns: tuple[str, ...], tag: str, tokens: int) -> str:
    candidates = source.files_in("", nested=False) + [f".agentsmith/{path}" for path in source.files_in(".agentsmith")]
    paths = [path for pattern in patterns for path in candidates if fnmatchcase(path, pattern)]
    shown = []
    room = tokens * 4
    for path, text in with_imports(source, paths).items():
        shown.append(wrap_untrusted(fitted(text, room), tag, repository=name, path=path))
        room -= len(text)
    return "\n\n".join(shown)


def fitted(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return f"{text[: max(room, 0)]}\n[Cut. The rest is in the file.]"


def with_imports(source: Source, paths: Sequence[str]) -> dict[str, str]:
    """Return the text of each of these files that exists, by path, each followed by what it imports with `@path`."""
    texts: dict[str, str] = {}

    def read(path: str, hops: int) -> None:
        text = source.text_or_empty(path)
        if not text.strip() or text in texts.values():  # CLAUDE.md is often a link to AGENTS.md
            return
        texts[path] = text
        if hops:
            for imported in _imports(text):
                read(posixpath.normpath(posixpath.join(posixpath.dirname(path), imported)), hops - 1)

    for path in paths:
        read(path, _IMPORT_HOPS if posixpath.basename(path) in FOLDER_RULES else 0)
    return texts


def _imports(text: str) -> list[str]:
    found: list[str] = []

    def collect(prose: str) -> str:
        found.extend(path.rstrip(".,;:!?") for path in _IMPORT.findall(prose))
        return prose

    rewrite_prose(text, collect)
    return found
