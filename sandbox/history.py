"""Questions about a repository's past: its commits, their diffs and their authors."""

import re

from core.errors import NotFound, Refused
from sandbox.mirror import Mirror
from sandbox.source import Source, only_path

_REVISION = re.compile(r"\w[\w./+@~^-]*")
_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--stat=160", "--patch")
_COMMITS_FOR_AUTHORS = 500


def known_revision(source: Source, revision: str) -> Source | None:
    """Return the commit, branch or tag, if the source's repository has it. HEAD is the source's own commit."""
    if not _REVISION.fullmatch(revision) or ".." in revision:
        return None
    try:
        return Source(source.git_dir, re.sub(r"^HEAD(?=$|[~^])", source.commit, revision))
    except NotFound:
        return None


async def pull_request_diff(mirror: Mirror, base: str, head: str, ref: str, path: str = "") -> str:
    """Return what `head` changed since it left `base`. `ref` is where the host keeps a head that is on no branch."""
    if not all(re.fullmatch(r"[0-9a-f]{40,64}", commit) for commit in (base, head)):
        raise Refused("The host has not worked out its commits yet.")
    source = await mirror.having(head, ref)
    await mirror.having(base)
    return (await source.query("diff", *_DIFF, f"{base}...{head}", *only_path(path))).decode(errors="replace")


async def show(source: Source, path: str = "") -> str:
    """Return the commit's message and diff. A merge shows what it brought to its first parent."""
    header = "--format=commit %H%nparents %p%n%an, %as%n%n%B"
    about = await source.query("show", "--no-patch", "--no-show-signature", header, source.commit, "--")
    changes = await source.query("show", "--format=", "-m", "--first-parent", *_DIFF, source.commit, *only_path(path))
    return f"{about.decode(errors='replace').rstrip()}\n\n{changes.decode(errors='replace').strip()}"


async def authors(source: Source, path: str) -> list[str]:
    """Return who made most of the path's latest commits, each with their number."""
    options = ("--summary", "--numbered", "--no-merges", f"--max-count={_COMMITS_FOR_AUTHORS}")
    output = await source.query("shortlog", *options, source.commit, *only_path(path))
    counted = (line.split(maxsplit=1) for line in output.decode(errors="replace").splitlines()[:5])
    return [f"{each[-1]} ({each[0]})" for each in counted]
