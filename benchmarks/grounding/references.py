"""Times `find_references` on a warm index against a local shallow clone. See docs/performance.md.

python -m benchmarks.grounding.references DJANGO
"""

import argparse
import asyncio
import resource
import subprocess
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path
from statistics import median

from agent.code_view import CodeView
from agent.reference_tools import ReferenceTools
from sandbox.index.code_index import CodeIndex
from sandbox.source import Source

NAMES = (
    *("get_object_or_404", "salted_hmac", "MigrationAutodetector", "url_has_allowed_host_and_scheme", "force_str"),
    *("cached_property", "QuerySet", "get_queryset", "ValidationError", "reverse", "save", "get"),
)


def cpu_seconds() -> float:
    """Return the CPU time of this process and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def timed(work: Awaitable[object]) -> tuple[float, float]:
    """Return the wall time and the CPU time, in milliseconds."""
    wall = time.perf_counter()
    cpu = cpu_seconds()
    await work
    return (time.perf_counter() - wall) * 1000, (cpu_seconds() - cpu) * 1000


def report(what: str, times: list[tuple[float, float]]) -> None:
    wall, cpu = zip(*times, strict=True)
    print(f"{what:<28} {median(wall):.0f} ms (most {max(wall):.0f}), CPU {median(cpu):.0f} ms (most {max(cpu):.0f})")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    repo = parser.parse_args().repo.resolve()
    with tempfile.TemporaryDirectory() as folder:
        clones = [["git", "clone", "-q", "--depth=1", f"file://{repo}", f"{folder}/{n}"] for n in range(3)]
        report("A shallow clone", [await timed(asyncio.to_thread(subprocess.check_call, each)) for each in clones])
        sources = {"django": Source(repo)}
        index = CodeIndex(Path(folder, "index"))
        tools = ReferenceTools(CodeView(sources, {}, {}, sources), sources, index)
        await index.refresh(sources["django"])
        report("The process's first answer", [await timed(tools.find_references("slugify"))])
        for what in ("A name's first answer", "The same name again"):
            report(what, [await timed(tools.find_references(name)) for name in NAMES])


if __name__ == "__main__":
    asyncio.run(main())
