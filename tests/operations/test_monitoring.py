import json
import logging

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from chatbot import logs
from chatbot.dialog.session import IMMEDIATE_JOB, POST_JOB, RUN_REPORT_JOB, TURN_JOB
from core.redaction import keep_secret
from core.store.write_priority import current_work
from pipelines.runs.events import TICKET_JOB
from pipelines.runs.lifecycle import RUN_JOB
from tests.fakes.model import say
from tests.fakes.slack import FakeSlack
from tests.postgres import refuse_writes


async def get(world, path, **headers):
    async with aiohttp.request("GET", world.url + path, headers=headers) as response:
        return response.status, await response.text()


async def metrics(world):
    _, page = await get(world, "/metrics", Authorization="Bearer token-of-the-scraper")
    assert "shop" not in page
    samples = [sample for family in text_string_to_metric_families(page) for sample in family.samples]
    return {" ".join([each.name.removeprefix("threadsmith_"), *each.labels.values()]): each.value for each in samples}


async def test_a_server_is_not_ready_while_the_database_refuses_writes(world, postgres):
    url = postgres.new_database()
    world.set_env({"THREADSMITH_DATABASE_URL": url})
    await world.add_chat(FakeSlack())
    await world.serve()

    with refuse_writes(url):
        assert await get(world, "/readyz") == (503, "not ready: database")
    assert await get(world, "/readyz") == (200, "ok")


@pytest.mark.usefixtures("each_database")
async def test_metrics_count_what_happened(world):
    world.set_env({"THREADSMITH_METRICS_TOKEN": "token-of-the-scraper"})
    slack = await world.add_chat(FakeSlack())
    await world.serve()
    world.cast.partner += [answer := say("Yes.").using(input=1000, output=10, cache_read=500).stalled()]
    await slack.say("does it add up?")
    await answer.reached.wait()
    during = await metrics(world)
    answer.release.set()
    await world.settled()
    after = await metrics(world)

    assert (during["queue_depth turns working"], after["queue_depth turns working"]) == (1, 0)
    assert (during["model_calls_unpriced"], after["model_calls_unpriced"], after["model_calls_total"]) == (1, 0, 1)
    assert [after[f"tokens_total {kind}"] for kind in ("input", "cache_read", "output")] == [1000, 500, 10]
    assert after["cost_dollars_total"] > 0
    assert after["turn_delay_seconds 0.5"] > 0
    assert (after["workers"], after["posts_undelivered"], after["writes_in_doubt"]) == (1, 0, 0)

    world.github.add_issue("dana", 'Its "outcome":"success"\0', "Let a cart take a discount.")
    card = await world.post_with(await slack.say("/fix 1"), "Approve")
    assert (await metrics(world))["runs approval"] == 1
    await slack.press(card, "Reject")
    await world.settled()
    ended = await metrics(world)
    assert (ended["runs approval"], ended["run_endings_total rejected"], ended["run_endings_total success"]) == (
        0,
        1,
        0,
    )


async def test_without_a_token_metrics_are_not_served_even_on_loopback(world):
    await world.add_chat(FakeSlack())
    await world.serve()

    assert await get(world, "/metrics") == (404, "Metrics are served only with THREADSMITH_METRICS_TOKEN set.")


async def test_with_a_token_metrics_need_it(world):
    await world.add_chat(FakeSlack())
    world.set_env({"THREADSMITH_METRICS_TOKEN": "token-of-the-scraper"})
    await world.serve()

    assert (await get(world, "/metrics"))[0] == (await get(world, "/metrics", Authorization="Bearer é"))[0] == 401
    assert (await get(world, "/metrics", Authorization="Bearer token-of-the-scraper", Host="pod"))[0] == 200


async def test_without_its_database_a_server_is_alive_but_not_ready(world, postgres):
    await world.add_chat(FakeSlack())
    world.set_env({"THREADSMITH_DATABASE_URL": postgres.new_database()})
    await world.serve()
    assert await get(world, "/readyz") == (200, "ok")

    postgres.stop()
    try:
        assert await get(world, "/readyz") == (503, "not ready: database")
        assert await get(world, "/healthz") == (200, "ok")
    finally:
        postgres.start()
    assert await get(world, "/readyz") == (200, "ok")


@pytest.mark.parametrize(
    ("job", "key", "fields"),
    [
        *((job, "7", {"thread": "7"}) for job in (TURN_JOB, IMMEDIATE_JOB, POST_JOB)),
        (RUN_JOB, "3", {"run": "3"}),
        (RUN_REPORT_JOB, "3 7", {"run": "3", "thread": "7"}),
        (TICKET_JOB, "3 SHOP-1", {"run": "3", "ticket": "SHOP-1"}),
        ("poll", "a b", {"key": "a b"}),
    ],
)
async def test_a_log_line_names_its_thread_and_run_and_no_secret(job, key, fields):
    secret = keep_secret('a "quoted"\nsecret')
    current_work.set((job, key))
    failure = (ValueError, ValueError(secret), None)

    line = logs.Structured().format(logging.LogRecord("core", logging.ERROR, "", 0, "Saw %s", (secret,), failure))

    assert "\n" not in line
    expected = {"job": job, "message": "Saw [redacted]", "traceback": "ValueError: [redacted]"} | fields
    assert expected.items() <= json.loads(line).items()
