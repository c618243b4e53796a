"""What every fake service has: a loopback address, a record of requests, and faults on demand."""

import asyncio
import re
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Fault:
    method: str
    path: str
    status: int | None
    headers: dict
    after: bool
    times: int
    skip: int
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)


class FakeService:
    """Subclasses add routes to `self.app`. Use as `async with FakeThing() as fake`."""

    def __init__(self):
        self.app = web.Application(middlewares=[self._record_and_break], client_max_size=64 * 2**20)
        self.requests = []
        self.url = ""
        self.after_write = None
        """Awaited with each request that is no GET, once it has taken effect and before it is answered."""
        self._faults = []

    async def __aenter__(self):
        self._runner = web.AppRunner(self.app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def fail(self, method, path, status, *, headers=None, after=False, times=1, skip=0):
        """Answer requests whose path matches with `status`: instead of doing the work, or `after` doing it."""
        self._faults.append(Fault(method, path, status, headers or {}, after, times, skip))
        return self._faults[-1]

    def hold(self, method, path, *, after=False, skip=0):
        """Keep one request waiting until `.release` is set. `.reached` is set when it arrives."""
        return self.fail(method, path, None, after=after, skip=skip)

    def count(self, method, path):
        return sum(seen == method and bool(re.search(path, where)) for seen, where in self.requests)

    @web.middleware
    async def _record_and_break(self, request, handler):
        self.requests.append((request.method, request.path))
        fault = self._fault_for(request)
        if fault is None:
            if request.method == "GET" or not self.after_write:
                return await handler(request)
            response = await handler(request)
            await self.after_write(request)
            return response
        response = await handler(request) if fault.after else None
        fault.reached.set()
        if fault.status is not None:
            return web.json_response({"message": "injected fault"}, status=fault.status, headers=fault.headers)
        await fault.release.wait()
        return response if fault.after else await handler(request)

    def _fault_for(self, request):
        for fault in self._faults:
            if fault.times and fault.method == request.method and re.search(fault.path, request.path):
                if fault.skip:
                    fault.skip -= 1
                    continue
                fault.times -= 1
                return fault
        return None
