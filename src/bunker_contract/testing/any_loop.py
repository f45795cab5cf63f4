"""A client for a test whose event loop is not known beforehand.

pytest-asyncio and anyio each have their own loops, of any scope, and an async fixture would be tied
to one of them. So the client is made outside any loop. At its first use a task starts on the loop
that is then running, and cleans up when it is cancelled: by us, or by the loop as it shuts down.
"""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from ckbunker_client import BunkerClient, Clock, Route
from fake_bunker import FakeBunker

from .harness import Pair, end_waiting, memory_route


class AnyLoopClient:
    """Holds a `client` of the fake: at `url` if there is one, and otherwise in memory."""

    def __init__(self, bunker: FakeBunker, url: str | None = None) -> None:
        self._bunker = bunker
        self._server = AsyncExitStack()
        self._route: Route | None = None
        self._cleaner: asyncio.Task[None] | None = None
        if url:
            self.client = BunkerClient(url, clock=_NotifyingClock(bunker.clock, self._join_loop))
        else:
            self.client = Pair(bunker, self._connect).client

    def close(self) -> None:
        """Clean up now, unless the loop has shut down and done it. No loop may be running."""
        if self._cleaner is None:
            return
        loop = self._cleaner.get_loop()
        if not loop.is_closed():
            self._cleaner.cancel()
            loop.run_until_complete(self._cleaner)
        elif self._cleaner.done():
            self._cleaner.result()  # so that a failed clean-up is not lost with the loop

    async def _connect(self, protocol: asyncio.Protocol) -> None:
        self._join_loop()
        if self._route is None:
            self._route = await self._server.enter_async_context(memory_route(self._bunker))
        await self._route(protocol)

    def _join_loop(self) -> None:
        if self._cleaner is None:
            self._cleaner = asyncio.create_task(self._clean_up_when_cancelled())

    async def _clean_up_when_cancelled(self) -> None:
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            end_waiting(self._bunker)
            async with self._server:
                await self.client.close()


@dataclass
class _NotifyingClock:
    """A client on a real port shows that it is in use by reading the time, at each page load."""

    clock: Clock
    notify: Callable[[], None]

    def time(self) -> float:
        self.notify()
        return self.clock.time()

    async def sleep(self, seconds: float) -> None:
        await self.clock.sleep(seconds)
