"""Gives a role the rules of the folders that it works in, each once."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from agent import repo_context
from agent.conversation import Conversation
from agent.settings import AgentSettings
from core.errors import Refused
from core.templates import wrap_untrusted
from sandbox.source import Source, normal_path

_KEY = "rules of "


def paths_used(conversation: Conversation) -> list[str]:
    """Return the paths that the model's latest reply gave to its tools."""
    calls = next((entry.calls for entry in reversed(conversation.entries) if entry.role == "assistant"), ())
    paths = [call.arguments.get("path") for call in calls if isinstance(call.arguments, dict)]
    return [path for path in paths if isinstance(path, str)]


def add_rules(
    conversation: Conversation, sources: Mapping[str, Source], paths: Sequence[str], settings: AgentSettings
) -> None:
    """Add the rules above these paths that the model does not have. `sources` are keyed by their paths' prefix.

    They come as a message, which keeps the prompt cache warm, and are pinned, so that they outlast compaction.
    """
    pinned = conversation.state.pinned
    room = settings.share_of_window(0.08, 5000) * 4
    fresh = []
    for prefix, source in sources.items():
        folders = _folders(path.removeprefix(prefix) for path in paths if path.startswith(prefix))
        files = [f"{folder}/{name}" for folder in folders for name in repo_context.FOLDER_RULES]
        for path, text in repo_context.with_imports(source, files).items():
            key = _KEY + prefix + path
            whole = wrap_untrusted(text, "rules", path=prefix + path)
            if pinned.get(key) == whole or text.strip() in conversation.system:
                continue
            used = sum(len(shown) for other, shown in pinned.items() if other.startswith(_KEY) and other != key)
            shown = wrap_untrusted(repo_context.fitted(text, room - used), "rules", path=prefix + path)
            if key not in pinned or shown == whole:
                pinned[key] = shown
                fresh.append(shown)
    if fresh:
        conversation.add_user_message("These rules hold in their own folders, where the nearest wins.", *fresh)


def _folders(paths: Iterable[str]) -> list[str]:
    """Return each path and the folders above it, the outermost first, without the root."""
    folders = set()
    for path in paths:
        with suppress(Refused):
            normal = PurePosixPath(normal_path(path))
            folders |= {str(folder) for folder in (normal, *normal.parents)}
    return sorted(folders - {"."})
