"""Finds the host's toolchains, so that a sandbox can show them and nothing around them."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.home import home

_LONE_PROGRAMS = "/opt/programs"
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
_PROGRAMS = ("python3", "uv", "node", "bun", "go", "cargo", "java", "mvn", "gradle", "dotnet", "make", "cmake", "git")
# A folder that holds one of these is an installation of its own, not a place where someone keeps things.
_INSTALLATION_MARKS = (
    "lib/python3*/os.py",
    "conda-meta",
    "include/node",
    "pkg/tool",
    "lib/rustlib",
    "lib/modules",
    "boot/plexus-classworlds*",
    "lib/gradle-*",
    "host/fxr",
)
_CREDENTIALS = (".env", ".condarc", ".npmrc", "etc/npmrc", "pip.conf", "conf/settings.xml", "conda-meta/state")


@dataclass(frozen=True)
class HostToolchains:
    shown: dict[str, Path]
    """Host paths, by their place inside."""
    env: dict[str, str]

    def hidden(self) -> list[Path]:
        """Return what must not be seen within a shown folder: credentials, and our own data and configuration."""
        folders = [Path(inside) for inside in self.shown]
        private = {home(), Path.home(), Path.cwd(), Path("/usr/local/etc"), Path("/usr/etc")}
        private |= {folder / name for folder in folders for name in _CREDENTIALS}
        needed = [*folders, *map(Path, self.env["PATH"].split(":"))]
        covered = private - {above for folder in needed for above in (folder, *folder.parents)}
        covered |= {Path.cwd() / ".env", Path.cwd() / "threadsmith.yml"}
        covered = {path.resolve() for path in covered if os.path.exists(path)}  # noqa: PTH110 (False if forbidden)
        return [p for p in sorted(covered) if set(p.parents) & set(folders) and not set(p.parents) & covered]


def host_toolchains(extra: Sequence[Path]) -> HostToolchains:
    shown = {"/usr": Path("/usr")} | {str(folder): folder for folder in extra}
    path = [str(folder / "bin") for folder in extra]
    env = {}
    for name, program in _programs():
        installation = _installation(program)
        if installation:
            shown[str(installation)] = installation
            path.append(str(program.parent))
            if name in ("java", "dotnet"):
                variable = "JAVA_HOME" if name == "java" else "DOTNET_ROOT"
                env[variable] = str(installation)
        elif not program.is_relative_to("/usr"):
            shown[f"{_LONE_PROGRAMS}/{name}"] = program
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    proxy = shutil.which("rustup")
    if proxy and os.access(rustup, os.R_OK):
        shown[str(rustup)] = rustup
        shown |= {f"{_LONE_PROGRAMS}/{name}": Path(proxy) for name in ("cargo", "rustc", "rustdoc", "rustfmt")}
        shown |= {f"{_LONE_PROGRAMS}/cargo-{name}": Path(proxy) for name in ("clippy", "fmt")}
        env["RUSTUP_HOME"] = str(rustup)
        # Otherwise rustup tries to download what a project's rust-toolchain file names, into a read-only folder.
        with suppress(OSError, ValueError, KeyError):
            env["RUSTUP_TOOLCHAIN"] = tomllib.loads((rustup / "settings.toml").read_text())["default_toolchain"]
    own = [folder for folder in dict.fromkeys(path) if folder not in _SYSTEM_PATH]
    return HostToolchains(shown, env | {"PATH": ":".join([*own, _LONE_PROGRAMS, *_SYSTEM_PATH])})


def _programs() -> Iterator[tuple[str, Path]]:
    """Return where each program really is, past links, virtual environments and version managers' shims."""
    for name in _PROGRAMS:
        found = shutil.which(name)
        if name == "python3" and (not found or Path(found).parent.name == "shims"):
            found = sys.executable
        elif found and Path(found).parent.name == "shims":
            found = _behind_shim(Path(found))
        if found:
            yield name, Path(found).resolve()


def _behind_shim(shim: Path) -> str | None:
    """Find the program behind a shim. pyenv, asdf, mise and their like all answer `which`."""
    version_manager = shutil.which(shim.parent.parent.name.lstrip("."))
    if not version_manager:
        return None
    asked = subprocess.run([version_manager, "which", shim.name], capture_output=True, text=True, check=False)
    return asked.stdout.strip() if asked.returncode == 0 else None


def _installation(program: Path) -> Path | None:
    """Return a program's outermost installation: a conda environment's Go or Java needs the libraries around it."""
    shared = {Path.home(), *Path.home().parents, Path.home() / ".local", Path("/usr"), Path("/usr/local")}
    folders = [folder for folder in program.parents[:3] if folder not in shared]
    marked = [folder for folder in folders if any(any(folder.glob(mark)) for mark in _INSTALLATION_MARKS)]
    return marked[-1] if marked else None
