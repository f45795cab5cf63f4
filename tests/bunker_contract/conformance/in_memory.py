"""Scenarios played on a client in this process, with no port and no real waiting."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count

import msgspec

from bunker_contract.conformance.catalogue import select
from bunker_contract.conformance.driver import Answer, DriverFault
from bunker_contract.conformance.own_driver import OwnDriver
from bunker_contract.conformance.runner import Runner
from bunker_contract.testing.harness import memory_route
from ckbunker_client import BunkerClient
from fake_bunker import VirtualClock


class LoopClock(VirtualClock):
    """The event loop's time, which looptime winds forward."""

    def time(self):
        return super().time() + asyncio.get_running_loop().time()

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)


class InMemory:
    """A driver whose `client` is an async function of this object and a call."""

    def __init__(self, client):
        self._client = client
        self._numbers = count()
        self.own = OwnDriver(lambda url: BunkerClient(url, route=self.route, clock=self.clock))
        self.memory = {}

    @asynccontextmanager
    async def serve(self, bunker):
        self.clock = bunker.clock
        async with memory_route(bunker) as self.route:
            yield f"http://fake-{next(self._numbers)}.localhost"
            await self.own.close()

    async def ask(self, call, seconds):
        try:
            return msgspec.convert(
                await asyncio.wait_for(self._client(self, call), seconds), Answer
            )
        except TimeoutError:
            raise DriverFault("gave no answer") from None

    def take_stderr(self):
        return ""


async def verdicts(client, *patterns):
    driver = InMemory(client)
    runner = Runner(driver, 5, driver.serve, LoopClock)
    return {scenario.id: await runner.play(scenario) for scenario in select(patterns)}
