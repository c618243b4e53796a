"""Measures the CPU time of a whole run, with a scripted model, against one bare run of the repository's suite.

    python -m benchmarks.verification.suite_time FOLDER [bare] [new] [known]

The stages share the folder, and can be run one at a time in that order. Linux only.
"""

import asyncio
import ctypes
import json
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

from tests.fakes.model import FakeModel, say
from tests.support import THREADSMITH, commit
from tests.world import CART, FIXED_CART, NEW_TEST, TEST, Cast, write

FILES = 60
_PR_SET_CHILD_SUBREAPER = 36
# Each file's tests take half a second of CPU time, however busy the machine is.
WORK = """

class Work(unittest.TestCase):
    def test_works(self):
        import time

        started = time.process_time()
        while time.process_time() - started < 0.5:
            total(range(10_000))
"""
# The word "exits" has the keystone add its test that must fail, so that all three further checks are paid for.
CHANGE = {"cart.py": f"{FIXED_CART}# It never exits.\n", "test_cart.py": NEW_TEST + WORK}


async def cpu_seconds(*argv, cwd, env=None):
    """Return the CPU time of a command and all that it started, and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(*argv, cwd=cwd, env=env, **pipes)
    output = (await process.communicate())[0].decode()
    if process.returncode:
        sys.exit(output)
    with suppress(ChildProcessError):  # bubblewrap does not wait for its sandbox's first process
        while True:
            await asyncio.to_thread(os.wait)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


async def run(folder, ticket):
    async with FakeModel() as model:
        model.respond = Cast()
        model.respond.coder += [write(CHANGE), say("Done.")]
        place = {"cwd": folder / "shop", "env": os.environ | model.env | {"THREADSMITH_HOME": str(folder / "home")}}
        await cpu_seconds(THREADSMITH, "tickets", "create", "--title", "Add discounts", "--body", "To a cart.", **place)
        seconds, output = await cpu_seconds(THREADSMITH, "fix", "--ticket", ticket, "--headless", **place)
    (folder / f"run-{ticket}.log").write_text(output)
    return seconds


async def main(folder, *stages):
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    folder = Path(folder).resolve()
    record = folder / "seconds.json"
    if not record.exists():
        others = {f"test_part{n}.py": f"import unittest\n\nfrom cart import total\n{WORK}" for n in range(FILES - 1)}
        commit(folder / "shop", others | {"cart.py": CART, "test_cart.py": TEST + WORK})
        record.write_text("{}")
    for stage in stages or ("bare", "new", "known"):
        if stage == "bare":
            spent, _ = await cpu_seconds(sys.executable, "-B", "-m", "unittest", cwd=folder / "shop")
        else:
            spent = await run(folder, {"new": "1", "known": "2"}[stage])
        seconds = json.loads(record.read_text()) | {stage: spent}
        record.write_text(json.dumps(seconds))
        print(f"{stage}: {seconds[stage]:.1f} s of CPU, {seconds[stage] / seconds['bare']:.2f} suites")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
