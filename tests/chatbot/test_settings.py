"""Settings in the file reach the work. The rest are shown beside the code that they steer."""

import asyncio
import io
import os

import pytest
from PIL import Image

from core.home import home
from core.store.queue.job import Queue
from tests.fakes.model import call, say
from tests.fakes.slack import FakeSlack
from tests.support import eventually
from tests.world import role_of


@pytest.fixture
async def slack(world):
    return await world.add_chat(FakeSlack())


async def first_request(world, **message):
    await world.serve()
    await world.chat.say("how is the total worked out?", **message)
    await world.settled()
    return world.asked("partner")[0]


@pytest.mark.parametrize("is_set", [False, True])
async def test_the_length_of_a_reply_the_size_of_the_map_and_vision(world, slack, is_set):
    if is_set:
        world.config["agent"] = {"max_output_tokens": 3000, "max_listed_paths": 1, "supports_vision": False}
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")

    seen = await first_request(world, files={"shot.png": picture.getvalue()})

    listed = sum(f"\n{name}" in seen["system"][0]["text"] for name in ("README.md", "cart.py", "test_cart.py"))
    images = str(seen["messages"]).count("image/png")
    assert (seen["max_tokens"], listed, images) == ((3000, 1, 0) if is_set else (16_000, 3, 1))


async def test_a_turn_has_its_own_cap(world, slack):
    world.config["agent"] = {"budget": {"usd_per_turn": 0.01}}
    await world.serve()
    await world.post_with(await slack.say("how is the total worked out?"), "$0.01 per turn")
    assert world.model.seen == []


async def test_a_bearer_token_stands_in_for_the_models_key(world, slack, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", world.model.key)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    await world.serve()
    await world.post_with(await slack.say("how is the total worked out?"), "It sums")


async def test_each_role_has_its_model_and_runs_past_max_runs_wait(world, slack):
    world.config |= {"max_runs": 1, "agent": {"model": "large", "scout_model": "small"}}
    world.cast.planner += [planning := call("read_file", path="cart.py").stalled()]
    app = await world.serve()
    threads = []
    for number in (1, 2):
        world.github.add_issue("dana", "Discounts", "Let a cart take a discount.")
        threads.append(await slack.say(f"/fix {number}"))
    await asyncio.wait_for(planning.reached.wait(), 60)
    world.cast.partner += [say("Chat goes on.")]
    await world.post_with(await slack.say("are you there?"), "Chat goes on.")

    depth = await app.worker.backlog.depth(Queue.RUNS)
    assert (depth.working, depth.waiting, len(world.asked("planner"))) == (1, 1, 1)
    planning.release.set()
    for thread in threads:
        await world.post_with(thread, "Approve")
    models = {role_of(seen): seen["model"] for seen in world.model.seen}
    assert (models["scout"], models["planner"], models["partner"]) == ("small", "large", "large")


@pytest.mark.parametrize(("gigabytes", "is_kept"), [(0.002, True), (0.0005, False)])
async def test_a_server_keeps_the_disk_within_max_disk_gb(world, slack, gigabytes, is_kept):
    world.config["max_disk_gb"] = gigabytes
    (old := home() / "dependencies/old").mkdir(parents=True)
    (old / "content").write_bytes(os.urandom(10**6))
    os.utime(old, (0, 0))
    await world.serve()
    await eventually((home() / "swept").exists)
    assert old.exists() == is_kept


@pytest.mark.parametrize(("second", "is_shared"), [("east", True), ("west", False)])
async def test_only_a_server_of_the_same_installation_takes_up_its_work(world, slack, second, is_shared):
    world.config["installation"] = "east"
    world.cast.partner += [interrupted := say("Never finished.").stalled()]
    async with world.serving():
        await slack.say("how is the total worked out?")
        await asyncio.wait_for(interrupted.reached.wait(), 60)

    world.config["installation"] = second
    await world.serve()
    await world.settled()
    assert len(world.asked("partner")) == 1 + is_shared
