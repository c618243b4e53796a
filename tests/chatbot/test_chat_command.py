import yaml
from sqlalchemy import select

from chatbot.cli.chat import talking
from chatbot.config import load_config
from core.store.tables import RunRow
from tests.fakes.slack import FakeSlack
from tests.world import SPEC


async def test_a_terminal_rechecks_its_own_waiting_slices_and_leaves_the_servers_alone(world, monkeypatch):
    monkeypatch.setattr("chatbot.cli.chat.log_to_stderr", lambda _: None)
    monkeypatch.setattr("chatbot.app.TICK_SECONDS", 3600)
    for number in (1, 2, 3):
        spec = SPEC | {"phase": f"p000{number}"} | ({"requires": "p0001"} if number > 1 else {})
        body = f"{'requires: #1' * (number > 1)}\n\n```yaml\n{yaml.safe_dump(spec)}```"
        world.github.add_issue("dana", f"p000{number}: Discounts", body, ["phase"])
    slack = await world.add_chat(FakeSlack())
    async with world.serving() as server:
        await slack.say("/execute-phase 2")
        await world.settled()

    async with talking(load_config(world.write_config()), server.project.model, "mine") as (app, say):
        await say("/execute-phase 3")
        before = await app.db.all(select(RunRow).order_by(RunRow.id))
        await app.polling.tick()
        await app.worker.until_idle()
        after = await app.db.all(select(RunRow).order_by(RunRow.id))

    assert [row.status for row in (*before, *after)] == ["blocked"] * 4
    assert [new.version > old.version for old, new in zip(before, after, strict=True)] == [False, True]
    assert [row.lane for row in after] == [server.worker.lane, app.worker.lane]
