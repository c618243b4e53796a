"""Measures a fresh workspace with 500 MB of dependencies against `cp -a` of the same files.

python -m benchmarks.verification.workspace
"""

import asyncio
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from sandbox.folders import copy, remove
from sandbox.mirror import Mirror
from sandbox.settings import CodeSettings
from sandbox.workspaces import WorkspaceFactory
from tests.support import commit
from tests.world import SHOP

REPEATS = 3
# 500 packages of 50 files of 20 kB.
SETUP = """for n in $(seq 500); do
  mkdir -p node_modules/p$n; head -c 1000000 /dev/urandom | split -b 20000 - node_modules/p$n/
done"""


async def main(folder):
    commit(folder / "shop", SHOP)
    mirror = Mirror(str(folder / "shop"), folder / "mirrors")
    source = await mirror.latest()
    workspaces = WorkspaceFactory(mirror, CodeSettings(), folder)
    installed = await workspaces.dependencies(source, SETUP)
    copies = []
    fresh = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        async with workspaces.fresh(source, installed) as workspace:
            done = await workspace.run("test -s node_modules/p500/aa")
            assert done.exit_code == 0, done.output
        fresh.append(time.perf_counter() - started)
        started = time.perf_counter()
        copy(folder / "dependencies" / installed.entry, folder / "copy")
        copies.append(time.perf_counter() - started)
        remove(folder / "copy")
    print("Make a workspace, run a command in it and remove it:", *(f"{each:.3f} s" for each in fresh))
    print("cp -a:", *(f"{each:.3f} s" for each in copies))
    print(f"Ratio of the medians: {statistics.median(fresh) / statistics.median(copies):.3f}")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
