"""Reads who owns a path from CODEOWNERS, as GitHub and GitLab write it."""

import re
from fnmatch import fnmatchcase

from sandbox.source import Source

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(\s.*)?")


def owners(source: Source, path: str) -> list[str]:
    """Return the owners of a file or folder. The last rule that matches decides, in each of GitLab's sections."""
    text = next(filter(None, map(source.text_or_empty, _PLACES)), "")
    is_folder = source.lookup(path) is not None and source.entry(path) is None
    parts = path.split("/") if path else []
    if is_folder:
        parts.append("\0")  # stands for any file in it
    by_section: dict[str, list[str]] = {}
    section = ""
    defaults: list[str] = []
    for written in text.splitlines():
        line = re.sub(r"(^|\s)#.*", "", written).strip()
        heading = _SECTION.fullmatch(line)
        if heading:
            section = heading[1].lower()
            defaults = (heading[2] or "").split()
        elif line:
            pattern, *named = re.split(r"(?<!\\)\s+", line)
            if _matches(re.sub(r"\\(.)", r"\1", pattern), parts):
                by_section[section] = named or defaults
    return list(dict.fromkeys(owner for named in by_section.values() for owner in named))


def _matches(pattern: str, parts: list[str]) -> bool:
    globs = pattern.strip("/").replace("[", "[[]").split("/")
    if "/" not in pattern.rstrip("/"):
        globs.insert(0, "**")
    reached = {0}
    for glob in globs:
        if glob == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        elif glob:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], glob)}
    if pattern.endswith("/"):
        return any(at < len(parts) for at in reached)
    # Unlike in .gitignore, `docs/*` does not reach into the folders of docs.
    if pattern.endswith("/*"):
        return len(parts) in reached
    return bool(reached)
