"""Lock files. The coder has no network, so they are brought up to date for it, the way `setup` runs."""

import posixpath
import shlex
from collections.abc import Iterable

from sandbox.source import Source
from sandbox.toolchains.folder import Folder
from sandbox.toolchains.node import NPM_LOCKS, OTHER_LOCKS, installation
from sandbox.toolchains.python import INSTALLER, VENV

_LOCKS = {
    "package.json": (*NPM_LOCKS, *OTHER_LOCKS),
    "pyproject.toml": ("uv.lock", "poetry.lock"),
    "Pipfile": ("Pipfile.lock",),
    "Cargo.toml": ("Cargo.lock",),
}
# `go mod tidy` would drop a module that the base commit's code does not import yet.
_GO_DIRECT = "go list -mod=mod -m -f '{{if not (or .Main .Indirect)}}{{.Path}}/...@{{.Version}}{{end}}' all"
_COMMANDS = {
    **dict.fromkeys(NPM_LOCKS, "npm install --package-lock-only --ignore-scripts --no-audit --no-fund"),
    "uv.lock": f"{INSTALLER.format('uv')} lock -q",
    "poetry.lock": f"{VENV} && {INSTALLER.format('poetry')} lock --no-interaction",
    "Pipfile.lock": f"{VENV} && {INSTALLER.format('pipenv')} lock",
    "Cargo.lock": "cargo fetch",
    "go.sum": f'direct=$({_GO_DIRECT}) && if [ -n "$direct" ]; then go get $direct; fi',
}


def locks_of(source: Source, paths: Iterable[str]) -> dict[str, str]:
    """Return the lock file of each manifest among the paths, beside it or at the root of its workspace."""
    locks = {path: _lock_of(source, path) for path in paths}
    return {path: lock for path, lock in locks.items() if lock}


def relock_command(source: Source, locks: Iterable[str]) -> str:
    commands = []
    for folder, name in map(posixpath.split, sorted(set(locks))):
        # The other Node package managers update their lock file as they install, unless they think this is CI.
        command = (
            _COMMANDS.get(name) or f"export CI=false && {installation(Folder(source, folder), is_frozen=False)[1]}"
        )
        commands.append(f"(cd {shlex.quote('./' + folder)} && {command})")
    return " && ".join(commands)


def _lock_of(source: Source, manifest: str) -> str | None:
    folder, name = posixpath.split(manifest)
    if name == "go.mod":
        return posixpath.join(folder, "go.sum")
    while True:
        beside = [posixpath.join(folder, lock) for lock in _LOCKS.get(name, ())]
        lock = next(filter(source.entry, beside), None)
        if lock or not folder:
            return lock
        folder = posixpath.dirname(folder)
