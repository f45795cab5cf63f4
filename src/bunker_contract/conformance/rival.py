"""Someone else who uses the same bunker, and takes no turn with the client under test."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fake_bunker import ArmedFault, FakeBunker, Fault, Point

from ..testing.harness import loopback
from .trial import MODEST_SECONDS, under_way, until

_SIGNING_SECONDS = 0.35


@asynccontextmanager
async def rival_signing(bunker: FakeBunker, at: Point = Point.AFTER_SIGN) -> AsyncIterator[None]:
    """The block starts while the rival's payment is held at that point.

    It is held until shortly after the client under test shows itself, however slow that is.
    """
    stall = bunker.inject(Fault.STALL, at=at)
    async with (
        loopback(bunker) as rival,
        under_way(rival.client.submit_psbt(bunker.psbt(1))) as signing,
    ):
        await until(lambda: stall.fired or signing.done())
        ending = asyncio.create_task(_end_after_next_traffic(bunker, stall))
        try:
            yield
        finally:
            ending.cancel()
            stall.clear()


async def _end_after_next_traffic(bunker: FakeBunker, stall: ArmedFault) -> None:
    entries = bunker.journal.entries
    last = entries[-1]
    # A client that goes by status pushes alone shows nothing while it waits.
    await until(lambda: entries[-1] is not last, MODEST_SECONDS)
    await asyncio.sleep(_SIGNING_SECONDS)
    stall.clear()
