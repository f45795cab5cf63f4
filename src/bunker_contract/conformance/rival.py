"""Someone else who uses the same bunker, and takes no turn with the client under test."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fake_bunker import ArmedFault, FakeBunker, Fault, Point

from ..testing.harness import loopback

_SIGNING_SECONDS = 0.5
_LOOK_SECONDS = 0.005


@asynccontextmanager
async def rival_signing(bunker: FakeBunker, at: Point = Point.AFTER_SIGN) -> AsyncIterator[None]:
    """The block starts while the rival's payment is held at that point for half a second."""
    stall = bunker.inject(Fault.STALL, at=at, seconds=_SIGNING_SECONDS)
    async with loopback(bunker) as rival:
        signing = asyncio.create_task(rival.client.submit_psbt(bunker.psbt(1)))
        try:
            await until_fired(stall, signing)
            yield
        finally:
            stall.clear()
            await signing


async def until_fired(fault: ArmedFault, call: asyncio.Task[Any]) -> None:
    """Wait until the call has met the fault, or has ended without meeting it."""
    while not (fault.fired or call.done()):
        await asyncio.sleep(_LOOK_SECONDS)
