"""What every role is told about a repository before it starts: its map, its rules and its context."""

from contextlib import suppress
from fnmatch import fnmatchcase

from agent.settings import AgentSettings
from core.errors import Refused
from core.templates import wrap_untrusted
from sandbox.index.code_index import CodeIndex
from sandbox.source import Source

_RULES = (
    "AGENTS.md",
    "CLAUDE.md",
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
    paths_by_text: dict[str, str] = {}  # CLAUDE.md is often a link to AGENTS.md
    for path in (path for pattern in patterns for path in candidates if fnmatchcase(path, pattern)):
        with suppress(Refused):
            paths_by_text.setdefault(source.text(path), path)
    shown = []
    room = tokens * 4
    for text, path in paths_by_text.items():
        fitting = text
        if len(text) > room:
            fitting = f"{text[:room]}\n[Cut. The rest is in the file.]"
        shown.append(wrap_untrusted(fitting, tag, repository=name, path=path))
        room = max(room - len(text), 0)
    return "\n\n".join(shown)
