"""Fetches a commit's submodules on the host, where the credentials are, and lays out their files."""

import asyncio
import posixpath
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from pygit2.enums import FileMode

from core.errors import NotFound, Refused
from sandbox.git import GitError, plumbing
from sandbox.mirror import Mirror
from sandbox.source import Source


def submodules(source: Source) -> dict[str, str]:
    """Return the commit of each submodule, by path."""
    return {path: entry.blob for path, entry in source.entries.items() if entry.mode == FileMode.COMMIT}


async def lay_out_submodules(mirror: Mirror, source: Source, into: Path) -> None:
    urls = _urls(source)
    for path, commit in submodules(source).items():
        if path not in urls:
            continue
        other, pinned = await open_submodule(mirror, source, path)
        (into / path).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as folder:
            env = {"GIT_DIR": str(other.path), "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": f"{folder}/index"}
            await asyncio.to_thread(plumbing, into / path, "read-tree", "--reset", "-u", commit, env=env)
        await lay_out_submodules(other, pinned, into / path)


async def open_submodule(mirror: Mirror, source: Source, path: str) -> tuple[Mirror, Source]:
    """Return a submodule's mirror, and its source at the commit that `source` pins."""
    url = (await asyncio.to_thread(_urls, source)).get(path)
    entry = source.entry(path)
    if url is None or entry is None:
        raise Refused(f"{path} is a submodule that .gitmodules gives no address for.")
    other = mirror.sibling(_address(mirror.url, path, url))
    try:
        return other, await other.having(entry.blob)
    except GitError as error:
        raise GitError(f"Submodule {path}, named in .gitmodules, is needed. {error}") from None
    except NotFound:
        raise NotFound(f"Submodule {path} is at {entry.blob[:10]}, which is on no branch of {other.url}.") from None


def _urls(source: Source) -> dict[str, str]:
    if not source.entry(".gitmodules"):
        return {}
    listed = plumbing(source.git_dir, "config", "-z", "--no-includes", f"--blob={source.commit}:.gitmodules", "--list")
    keys = dict(line.partition("\n")[::2] for line in listed.decode(errors="replace").split("\0"))
    return {path: keys.get(key.removesuffix("path") + "url", "") for key, path in keys.items() if key.endswith(".path")}


def _address(parent: str, path: str, url: str) -> str:
    """Return where to fetch from. A remote repository cannot name a folder of this machine."""
    local = Path(parent).is_absolute()
    if local and (Path(parent) / path / ".git").exists():
        return str(Path(parent) / path)
    if url.startswith(("./", "../")):
        origin = re.match(r"\w+://[^/]*|[^/:]+:|", parent)
        assert origin
        return origin[0] + posixpath.normpath(posixpath.join(parent[origin.end() :], url))
    # The token works over HTTP, where the same host's SSH address would need a key.
    ssh = re.fullmatch(r"(?:ssh://)?\w+@([\w.-]+)[:/](.+)", url)
    if ssh:
        same_host = re.match(rf"https?://{re.escape(ssh[1])}(:\d+)?/", parent)
        if same_host:
            return same_host[0] + ssh[2]
    if ssh or url.startswith(("https://", "http://", "ssh://")) or (local and Path(url).is_absolute()):
        return url
    raise Refused(f"Submodule {path} has the address {url!r}. Give it an HTTP, SSH or relative one in .gitmodules.")
