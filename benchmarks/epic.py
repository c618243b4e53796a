"""What an epic of dependent slices costs, from Run all to its last merge, for several lengths of chain.

    python -m benchmarks.epic [LENGTH ...]

The model is scripted, GitHub and Slack are fakes, and git, the sandbox and the checks are real. Every merge is a
squash, which is the costliest kind. CPU time is that of this process, which holds the fakes too, and of its children.
"""

import asyncio
import os
import sys
from contextlib import AsyncExitStack
from unittest.mock import patch

from benchmarks.interfaces.stage import report, stage
from sandbox.workspace import Workspace
from tests.fakes.slack import FakeSlack
from tests.stacks.story import Script, Story, module, test_of
from tests.triggers.conftest import Desk

LENGTHS = (5, 30)


def chain(length: int) -> Script:
    work = {}
    for number in range(1, length + 1):
        name = f"part{number}"
        work[name] = {f"{name}.py": module("size", "", number), f"test_{name}.py": test_of(name, "size", number)}
    return Script(work)


async def measure(length: int) -> None:
    async with AsyncExitStack() as fakes, stage() as world:
        await world.add_chat(FakeSlack())
        desk = await Desk(world, fakes).on("github", close_ticket="on_merge")
        world.model.respond = chain(length)
        app = await world.serve()
        story = Story(desk, app.worker.until_idle, seconds=3600)
        with patch.object(Workspace, "run_check", autospec=True, side_effect=Workspace.run_check) as checks:

            def totals() -> tuple[float, ...]:
                return sum(os.times()[:4]), checks.call_count, len(world.model.seen), len(desk.fake.requests)

            before = totals()
            await story.run_all()
            await story.until("every pull request", lambda: story.board.count("ready for review") == length)
            delivered = totals()
            show(f"{length} slices, to the last pull request", length, before, delivered)
            for number, pull in enumerate(await story.pulls()):
                assert desk.fake.pulls[int(pull.id)]["base"]["ref"] == "trunk"
                await story.merge(number, "squash")
                assert await desk.deliver(await desk.code.webhook(pull.id, world.project["webhook_secret"])) == 202
                await app.worker.until_idle()
            assert "is done" in story.posts[-1].text
            show(f"{length} slices, from there to the last merge", length, delivered, totals())
        report(f"{length} slices, posts in the thread", str(len(story.posts)))


def show(what: str, length: int, before: tuple[float, ...], after: tuple[float, ...]) -> None:
    cpu, checks, calls, requests = ((end - start) / length for start, end in zip(before, after, strict=True))
    report(
        f"{what}, for each slice", f"{cpu:.2f} s CPU, {checks:.1f} suites, {calls:.1f} calls, {requests:.0f} requests"
    )


if __name__ == "__main__":
    for length in map(int, sys.argv[1:] or LENGTHS):
        asyncio.run(measure(length))
