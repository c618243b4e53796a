from contextlib import AsyncExitStack

import pytest

from tests.pipelines.driver import Runs


@pytest.fixture
async def runs(world):
    async with AsyncExitStack() as stack:
        yield Runs(world, stack)
