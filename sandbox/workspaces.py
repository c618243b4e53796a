"""Installs one repository's dependencies, and hands out workspaces that have them."""

import asyncio
import logging
import os
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import AsyncFileLock
from pydantic import TypeAdapter, ValidationError

from core.errors import NotFound
from core.hashing import digest
from core.markdown import code, fenced
from sandbox.checkout import Checkout
from sandbox.dependencies import Dependencies, Inputs, ReadWatch, SetupFailed, inventory, make_reusable
from sandbox.folders import copy, remove, unlock
from sandbox.isolation import Completed, isolation_for
from sandbox.mirror import Mirror
from sandbox.settings import CodeSettings
from sandbox.source import Source
from sandbox.submodules import lay_out_submodules, submodules
from sandbox.toolchains import is_dependency_file
from sandbox.workspace import Workspace

_TAIL_CHARACTERS = 3000
_TRUSTED_SECONDS = 60
"""How long after it was found whole a cache entry is used without another look at its files."""
_RECORD = TypeAdapter(tuple[Dependencies, Inputs, str, str])
_PROCESS = uuid4().hex
"""A workspace that another process left may have lost files in a crash, so it is built again."""
log = logging.getLogger(__name__)


class WorkspaceFactory:
    def __init__(self, mirror: Mirror, settings: CodeSettings, cache: Path) -> None:
        self._mirror = mirror
        self._settings = settings
        self.isolation = isolation_for(settings.sandbox)
        self._installed = cache.resolve() / "dependencies"
        self._workspaces = (settings.sandbox.workspace_folder or cache / "workspaces").resolve()
        self._trusted_until: dict[Path, float] = {}

    async def dependencies(self, source: Source, setup: str | None) -> Dependencies:
        """What `setup` installs for exactly this source, from the cache if it is there."""
        pinned = submodules(source)
        if not setup and not pinned:
            return Dependencies()
        locks = [entry for path, entry in source.entries.items() if is_dependency_file(path)]
        given = (self._mirror.url, setup, locks, pinned, self._settings.env, sorted(self._settings.setup_env))
        key = digest(repr(given), await self.isolation.toolchain_id())
        self._installed.mkdir(mode=0o700, parents=True, exist_ok=True)
        async with AsyncFileLock(self._installed / f"{key}.lock"):
            for entry in list(self._installed.glob(f"{key}-*")):
                if dependencies := await asyncio.to_thread(self._reusable, entry, source):
                    return dependencies
            partial = self._installed / f"{key}.partial"
            try:
                return await self._install(source, setup, partial, f"{key}-{uuid4().hex[:8]}")
            finally:
                await asyncio.to_thread(remove, partial)

    async def regenerated(self, source: Source, command: str) -> Source:
        """The files after a command that runs as `setup` does, such as one that updates lock files."""
        async with self.fresh(source, Dependencies()) as workspace:
            _require_success(await workspace.run_setup(command), f"Updating the lock file ({code(command)})")
            return await workspace.snapshot()

    def outdated(self, dependencies: Dependencies, source: Source) -> list[str]:
        """What setup built from files that differ in `source`. A check that does not rebuild it tests old code."""
        if not dependencies.built:
            return []
        _, inputs, fingerprint, _ = _RECORD.validate_json((self._cached(dependencies) / "record.json").read_bytes())
        return [] if inputs.fingerprint(source) == fingerprint else dependencies.built

    async def workspace(self, name: str, base: Source, current: Source, dependencies: Dependencies) -> Workspace:
        """The named workspace, holding `current` as uncommitted work on `base`."""
        folder = self._folder(name)
        record, made_from = folder / "made-from", f"{_PROCESS} {base.commit} {dependencies}"
        kept = self._open(folder, current, dependencies)
        if record.exists() and record.read_text() == made_from and kept.holds(current):
            return kept
        built = await asyncio.to_thread(self._build, folder, base, current, dependencies)
        record.write_text(made_from)
        return built

    @asynccontextmanager
    async def fresh(self, source: Source, dependencies: Dependencies) -> AsyncIterator[Workspace]:
        """A workspace that no coder has touched, with its own copy of the dependencies. It is gone afterwards."""
        name = uuid4().hex
        try:
            yield await self.workspace(name, source, source, dependencies)
        finally:
            await self.discard(name)

    async def discard(self, name: str) -> None:
        await asyncio.to_thread(self._remove, self._folder(name))

    def _reusable(self, entry: Path, source: Source) -> Dependencies | None:
        """Return what a cache entry holds, if it fits the source. A damaged entry is deleted."""
        with suppress(OSError, ValidationError):
            dependencies, inputs, fingerprint, files = _RECORD.validate_json((entry / "record.json").read_bytes())
            if inputs.fingerprint(source) != fingerprint:
                return None
            if self._is_whole(entry, files):
                os.utime(entry)
                return dependencies
        log.warning("The cached dependencies in %s are damaged, so they are installed again.", entry)
        remove(entry)
        return None

    def _is_whole(self, entry: Path, files: str) -> bool:
        if time.monotonic() > self._trusted_until.get(entry, 0):
            if inventory(entry) != files:
                return False
            self._trusted_until[entry] = time.monotonic() + _TRUSTED_SECONDS
        return True

    def _cached(self, dependencies: Dependencies) -> Path:
        folder = self._installed / str(dependencies.entry)
        if not (folder / "record.json").exists():
            raise NotFound("The installed dependencies are no longer in the cache. Retry to install them again.")
        os.utime(folder)
        return folder

    def _folder(self, name: str) -> Path:
        return self._workspaces / f"threadsmith-{digest(self._mirror.url, name)}"

    def _open(self, folder: Path, current: Source, dependencies: Dependencies) -> Workspace:
        return Workspace(Checkout(folder, dependencies.produced), current, self.isolation, self._settings)

    def _build(self, folder: Path, base: Source, current: Source, dependencies: Dependencies) -> Workspace:
        self._remove(folder)
        folder.mkdir(mode=0o700, parents=True)
        workspace = self._open(folder, current, dependencies)
        for part in (workspace.checkout.home, workspace.checkout.path):
            if dependencies.entry:
                copy(self._cached(dependencies) / part.name, part)
            else:
                part.mkdir()
        for path in dependencies.withheld:
            remove(workspace.checkout.path / path)
        # The source comes last, so that a build tool finds it newer than anything that setup built.
        workspace.checkout.fill(base, current)
        workspace.record_tree(current)
        return workspace

    async def _install(self, source: Source, setup: str | None, folder: Path, entry: str) -> Dependencies:
        workspace = await asyncio.to_thread(self._build, folder, source, source, Dependencies())
        await lay_out_submodules(self._mirror, source, workspace.checkout.path, self._settings.sandbox.clone_timeout)
        inputs = await self._run_setup(workspace, source, setup) if setup else Inputs(())

        def file_away() -> Dependencies:
            unlock(folder)
            dependencies = Dependencies(entry, tuple(workspace.checkout.untracked()))
            make_reusable(workspace.checkout, source, self._settings.setup_env)
            record = (dependencies, inputs, inputs.fingerprint(source), inventory(folder))
            (folder / "record.json").write_bytes(_RECORD.dump_json(record))
            folder.rename(self._installed / entry)
            return dependencies

        return await asyncio.to_thread(file_away)

    async def _run_setup(self, workspace: Workspace, source: Source, setup: str) -> Inputs:
        watch = await asyncio.to_thread(ReadWatch, source, workspace.checkout)
        done = await workspace.run_setup(f'read -r _ <"$HOME/{watch.CANARY}"; set -e; {setup}')
        _require_success(done, f"Setup ({code(setup)})", "Fix the cause, or set `setup` for this project.")
        # Git reads the source from its objects, where access times do not show it.
        return Inputs(None) if re.search(r"(?<![\w.])git\s", setup) else await asyncio.to_thread(watch.inputs)

    @staticmethod
    def _remove(folder: Path) -> None:
        """The record goes first, so that a folder half removed is never taken for a whole one."""
        (folder / "made-from").unlink(missing_ok=True)
        remove(folder)


def _require_success(done: Completed, what: str, fix: str = "") -> None:
    if done.exit_code:
        how = "passed `sandbox.setup_timeout`" if done.timed_out else f"failed with exit code {done.exit_code}"
        raise SetupFailed(f"{what} {how}. {fix}\n\n{fenced(done.output[-_TAIL_CHARACTERS:].strip())}")
