import asyncio
from types import SimpleNamespace

import pytest

from core.errors import Refused, Unavailable
from core.store.queue import job
from core.store.queue.job import Job, JobName, Queue, Stopped, Superseded, unless_stopped


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(job, "FIRST_PAUSE_SECONDS", 0)


async def play(*script, can_tell=True, telling=(), deadline=60):
    """Work that raises, hangs or yields as the script says. Returns what is left of it, and how the job ended."""
    script, telling, endings = list(script), list(telling), []

    async def work(_key):
        while script:
            if isinstance(part := script.pop(0), Exception):
                raise part
            if part == "hang":
                await asyncio.Future()
            yield

    async def give_up(_key, why):
        if telling:
            raise telling.pop(0)
        endings.append(why)

    async def put_off():
        endings.append("put off")

    job = Job(JobName("job", Queue.BACKGROUND), work, give_up if can_tell else None, deadline)
    async for _ in job.persist("1", put_off):
        pass
    return script, endings


async def test_work_outlasts_outages_as_long_as_it_makes_progress():
    outage = [Unavailable("Away."), ConnectionError()] * (job.MAX_OUTAGE_RETRIES // 2)

    assert await play(*outage, "progress", *outage, "progress") == ([], [])


async def test_an_endless_outage_is_reported():
    assert await play(*[Unavailable("Away.")] * (job.MAX_OUTAGE_RETRIES + 1), "more") == (["more"], ["Away."])


async def test_work_that_can_tell_nobody_is_put_off_and_never_dropped_for_an_outage():
    attempts = job.RETRIES_BEFORE_PUTTING_OFF + 1

    assert await play(*[Unavailable("Away.")] * attempts, "more", can_tell=False) == (["more"], ["put off"])
    assert await play("hang", "more", can_tell=False, deadline=0.01) == ([], [])


async def test_a_refusal_is_told_as_it_is_and_a_bug_without_its_details(caplog):
    assert await play(Refused("No such project."), "more") == (["more"], ["No such project."])

    _, (why,) = await play(KeyError("private"))
    assert "an error of its own (KeyError)" in why
    assert "private" not in why
    assert "private" in caplog.text


async def test_work_past_its_deadline_is_given_up():
    _, (why,) = await play("progress", "hang", deadline=0.01)

    assert why.startswith("It made no progress")


async def test_superseded_work_ends_quietly():
    assert await play(Superseded(), "more") == (["more"], [])


async def test_giving_up_waits_out_an_outage_and_survives_its_own_failure(caplog):
    assert await play(Refused("No."), telling=[ConnectionError()] * 3) == ([], ["No."])
    assert await play(Refused("No."), telling=[KeyError()]) == ([], [])
    assert "Could not tell anyone why job 1 was given up" in caplog.text


async def test_a_stop_cancels_the_work_and_an_outage_does_not():
    flags, work = [ConnectionError(), False, True], asyncio.Future()

    async def is_stopped():
        assert not work.cancelled()
        if isinstance(flag := flags.pop(0), Exception):
            raise flag
        return flag

    with pytest.raises(Stopped):
        await unless_stopped(SimpleNamespace(pause=lambda *_: asyncio.sleep(0)), "key", is_stopped, work)
    assert work.cancelled()
