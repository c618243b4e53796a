"""Gives a workspace the cached dependencies as overlays, so that it needs no copy of them."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from sandbox.checkout import Checkout
from sandbox.dependencies import Dependencies
from sandbox.folders import copy, remove
from sandbox.isolation import CHECKOUT, HOME, Command, Isolation
from sandbox.isolation.command import Layer
from sandbox.source import Source

# A mount point cannot be deleted, so folders that a build may clean are copied.
_LAYERED = ("node_modules", ".venv", "venv", "vendor")


async def are_supported(isolation: Isolation, workspaces: Path) -> bool:
    """Try an overlay, since it depends on the back end, its version, the kernel and the file system."""
    workspaces.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix="threadsmith-probe-", dir=workspaces))
    try:
        for name in ("cached/old", "home", "work", "checkout"):
            (folder / name).mkdir(parents=True)
        layer = Layer(HOME, folder / "cached", folder / "home", folder / "work")
        argv = ("sh", "-c", 'touch "$HOME/old/new" && rm -r "$HOME/old" && mkdir "$HOME/old"')
        done = await isolation.run(Command(argv, folder / "checkout", folder / "home", timeout=60, layers=(layer,)))
        return done.exit_code == 0
    finally:
        remove(folder)


def layers_of(cached: Path, checkout: Checkout, dependencies: Dependencies, source: Source) -> list[Layer]:
    """Return the overlays that show a cache entry in this checkout."""
    # Changes are kept outside the checkout, where no command can swap their folder for a link.
    own = checkout.path.with_name("layers")
    layers = [Layer(HOME, cached / checkout.home.name, checkout.home, own / "home-work")]
    for number, path in enumerate(dependencies.produced):
        lower = cached / checkout.path.name / path
        is_wanted = PurePosixPath(path).name in _LAYERED and path not in dependencies.withheld
        if is_wanted and _is_real_folder(lower) and source.lookup(path) is None:
            layers.append(Layer(f"{CHECKOUT}/{path}", lower, own / f"{number}", own / f"{number}-work"))
    return layers


def lay_out(cached: Path, checkout: Checkout, layers: Sequence[Layer]) -> None:
    """Make the checkout and its home from a cache entry. What no layer shows is copied."""
    for layer in layers:
        layer.upper.mkdir(parents=True)
        layer.work.mkdir(parents=True)
    for part in (checkout.home, checkout.path):
        _copy_except(cached / part.name, part, {layer.lower for layer in layers})


def mountable(layers: Sequence[Layer], checkout: Checkout) -> tuple[Layer, ...]:
    """Leave out each layer whose place a command has moved, or has put a link in the way of."""
    return tuple(
        layer
        for layer in layers
        if layer.inside == HOME or _is_real_folder(checkout.path / os.path.relpath(layer.inside, CHECKOUT))
    )


def _is_real_folder(path: Path) -> bool:
    return os.path.realpath(path) == str(path) and path.is_dir()


def _copy_except(source: Path, to: Path, left_empty: Collection[Path]) -> None:
    if not any(folder.is_relative_to(source) for folder in left_empty):
        copy(source, to)
        return
    to.mkdir(exist_ok=True)
    if source not in left_empty:
        for child in source.iterdir():
            _copy_except(child, to / child.name, left_empty)
