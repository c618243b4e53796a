import asyncio
from types import SimpleNamespace

import pytest

from core.errors import Overloaded, Refused, Unavailable, Unclear
from core.store import outbox as module
from core.store.database import Database
from core.store.outbox import InDoubt, Outbox, allow_resending
from core.store.queue.heartbeat import Heartbeat


class Service:
    """Makes things. The next send fails with `failure`, before or after it has made one."""

    def __init__(self):
        self.made, self.failure, self.makes_it, self.lag = [], None, False, 0
        self.reached, self.release = asyncio.Event(), None

    async def send(self, mark):
        failure, self.failure = self.failure, None
        if failure is None or self.makes_it:
            self.made.append(mark)
        self.reached.set()
        if self.release:
            await self.release.wait()
        if failure:
            raise failure
        return str(len(self.made))

    async def find(self, mark, _since):
        self.lag -= 1
        return str(self.made.index(mark) + 1) if mark in self.made and self.lag < 0 else None

    def once(self, outbox, key="draft:1:0", **options):
        return outbox.once(key, self.send, self.find, **options)


@pytest.fixture
async def db(each_database, monkeypatch):
    monkeypatch.setattr(module, "LOOK_PAUSES", (0, 0, 0, 0))
    async with Database() as opened:
        yield opened


async def test_a_key_is_sent_once_however_often_it_is_asked_for(db):
    service, outbox = Service(), Outbox(db, "one")

    results = await asyncio.gather(*(service.once(outbox, may_repeat=True) for _ in range(3)))

    assert [*results, await service.once(Outbox(db, "two"))] == ["1"] * 4
    assert await service.once(outbox, "another") == "2"


@pytest.mark.parametrize("makes_it", [False, True])
async def test_after_a_503_it_is_sent_again_only_if_a_further_look_finds_nothing(db, makes_it):
    service, outbox = Service(), Outbox(db, "one")
    service.failure, service.makes_it, service.lag = Overloaded("503."), makes_it, 4
    with pytest.raises(Overloaded):
        await service.once(outbox)

    assert await service.once(outbox) == "1"
    assert len(service.made) == 1


async def test_after_a_clear_failure_it_is_sent_again(db):
    for number, failure in enumerate([Refused("No."), Unavailable("Later.")]):
        service, outbox = Service(), Outbox(db, "one")
        service.failure = failure
        with pytest.raises(type(failure)):
            await service.once(outbox, f"key {number}")

        assert await service.once(outbox, f"key {number}") == "1"


async def test_what_got_through_an_unclear_failure_is_found_though_the_listing_lags(db):
    service = Service()
    service.failure, service.makes_it, service.lag = Unclear("502."), True, 3

    assert await service.once(Outbox(db, "one")) == "1"
    assert len(service.made) == 1


async def test_what_stays_in_doubt_is_sent_again_only_when_a_person_says_so(db):
    service, outbox = Service(), Outbox(db, "one")
    service.failure = Unclear("502.")
    for other_prefix in ("draft:2:", "draft:_:"):
        with pytest.raises(InDoubt):
            await service.once(outbox)
        async with db.transaction() as tx:
            await allow_resending(tx, other_prefix)
    with pytest.raises(InDoubt):
        await service.once(outbox)
    assert not service.made

    async with db.transaction() as tx:
        await allow_resending(tx, "draft:1:")
    assert await service.once(outbox) == "1"


async def test_a_retry_looks_once_more_before_it_sends(db):
    service, outbox = Service(), Outbox(db, "one")
    service.failure, service.makes_it, service.lag = Unclear("502."), True, 4
    with pytest.raises(InDoubt):
        await service.once(outbox)
    async with db.transaction() as tx:
        await allow_resending(tx, "draft:1:")

    assert await service.once(outbox) == "1"
    assert len(service.made) == 1


async def test_a_reply_in_doubt_is_sent_again(db):
    service, outbox = Service(), Outbox(db, "one")
    service.failure = Unclear("502.")
    with pytest.raises(Unclear):
        await service.once(outbox, may_repeat=True)

    assert await service.once(outbox, may_repeat=True) == "1"


async def test_a_lease_holds_while_its_worker_lives_and_no_longer(db):
    service, heartbeat = Service(), Heartbeat(db, "some other lane")
    await heartbeat.beat()
    service.release = asyncio.Event()
    sending = asyncio.create_task(service.once(Outbox(db, heartbeat.id)))
    await service.reached.wait()

    with pytest.raises(Unavailable, match="Another worker is sending"):
        await service.once(Outbox(db, "two"))
    await heartbeat.leave()
    assert await service.once(Outbox(db, "two")) == "1"

    service.release.set()
    assert await sending == "1"
    assert len(service.made) == 1


async def test_an_interrupted_send_is_in_doubt(db):
    service, outbox = Service(), Outbox(db, "one")
    service.failure, service.release = Unclear("Never seen."), asyncio.Event()
    sending = asyncio.create_task(service.once(outbox))
    await service.reached.wait()
    sending.cancel()

    with pytest.raises(InDoubt, match="interrupted"):
        await service.once(outbox)


async def test_a_copied_mark_does_not_make_a_thing_ours(db):
    service, outbox = Service(), Outbox(db, "one")
    await service.once(outbox)
    marks = {"1": service.made[0], "2": service.made[0], "3": None, "4": "made\0up"}

    assert await outbox.keys_of([SimpleNamespace(id=id, mark=mark) for id, mark in marks.items()]) == {"1": "draft:1:0"}
