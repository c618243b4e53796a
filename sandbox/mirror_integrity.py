"""Tells whether a mirror's files are whole, from git's own checksums.

`git fsck` would also parse every object in the history, which takes minutes on a large repository.
"""

import hashlib
import zlib
from contextlib import suppress
from pathlib import Path

import pygit2

_CHECKSUM_BYTES = 20
_CHUNK_BYTES = 2**20


def file_sizes(mirror: Path) -> dict[str, int]:
    """Return the sizes of the mirror's main files, which are cheap to compare before every use."""
    sizes = {}
    for file in (mirror / "HEAD", mirror / "config", *_packs_and_indexes(mirror)):
        with suppress(FileNotFoundError):
            sizes[file.name] = file.stat().st_size
    return sizes


def find_damage(mirror: Path, verified: dict[str, int]) -> str | None:
    """Say what is damaged, if anything. Packs whose sizes are as in `verified` are not read again."""
    for file in _packs_and_indexes(mirror):
        if file.suffix == ".idx" and not file.with_suffix(".pack").exists():
            return f"the pack of {file.name} is missing"
        if file.suffix == ".pack" and not file.with_suffix(".idx").exists():
            return f"the index of {file.name} is missing"
        with suppress(FileNotFoundError):  # git's own clean-up may be replacing it
            if verified.get(file.name) != file.stat().st_size and not _matches_its_checksum(file):
                return f"{file.name} fails its checksum"
    for file in mirror.glob(f"objects/??/{'?' * 38}"):
        with suppress(FileNotFoundError):
            if not _inflates(file):
                return f"the object {file.parent.name}{file.name} is incomplete"
    return _damaged_reference(mirror)


def _packs_and_indexes(mirror: Path) -> list[Path]:
    folder = mirror / "objects" / "pack"
    return [*folder.glob("pack-*.pack"), *folder.glob("pack-*.idx")]


def _matches_its_checksum(file: Path) -> bool:
    checksum = hashlib.sha1(usedforsecurity=False)
    remaining = file.stat().st_size - _CHECKSUM_BYTES
    with file.open("rb") as opened:
        while remaining > 0:
            checksum.update(opened.read(min(remaining, _CHUNK_BYTES)))
            remaining -= _CHUNK_BYTES
        return opened.read() == checksum.digest()


def _inflates(file: Path) -> bool:
    stream = zlib.decompressobj()
    with file.open("rb") as opened, suppress(zlib.error):
        while chunk := opened.read(2**14):
            stream.decompress(chunk)
    return stream.eof


def _damaged_reference(mirror: Path) -> str | None:
    try:
        repository = pygit2.Repository(str(mirror), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
        if not repository.is_bare or not (mirror / "config").stat().st_size:
            return "its config is lost"
        # A listing passes over a branch whose file cannot be read.
        files = [file for file in mirror.glob("refs/**/*") if file.is_file() and file.suffix != ".lock"]
        for name in {"HEAD", *repository.references, *(str(file.relative_to(mirror)) for file in files)}:
            target = repository.references[name].target
            if isinstance(target, pygit2.Oid) and target not in repository:
                return f"the commit of {name} is missing"
    except (pygit2.GitError, KeyError, ValueError, OSError) as error:
        return str(error)
    return None
