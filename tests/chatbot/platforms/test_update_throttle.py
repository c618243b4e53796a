from chatbot.platforms.update_throttle import Previews
from core.errors import Unavailable


class Stream:
    """Offers a preview of each message ten times a second, on a clock of its own."""

    def __init__(self):
        self.now = 1000.0
        self.sent = []
        self.failure = None
        self.previews = Previews(seconds_apart=1.2, per_minute=25, burst=10, clock=lambda: self.now)

    async def run(self, seconds, messages=1):
        self.sent.clear()
        for _ in range(seconds * 10):
            self.now += 0.1
            for message in range(messages):
                await self.previews.offer(str(message), self.send)
        return len(self.sent)

    async def send(self):
        self.sent.append(self.now)
        if self.failure:
            raise self.failure


async def test_one_message_is_previewed_at_once_and_then_about_every_second():
    assert await Stream().run(seconds=6) == 5


async def test_many_messages_share_one_allowance():
    stream = Stream()
    assert 30 <= await stream.run(seconds=60, messages=20) <= 35
    assert 24 <= await stream.run(seconds=60, messages=20) <= 25


async def test_previews_stop_while_real_updates_need_the_allowance():
    stream = Stream()
    for _ in range(35):
        await stream.previews.give_way("another")
    assert await stream.run(seconds=60) == 0
    assert await stream.run(seconds=10) > 0


async def test_a_rate_limit_stops_all_previews_for_as_long_as_asked():
    stream = Stream()
    stream.failure = Unavailable("slow down", retry_after=30)
    assert await stream.run(seconds=29, messages=3) == 1
    stream.failure = None
    assert await stream.run(seconds=5) > 0
