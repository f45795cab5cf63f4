"""The real client and the fake, joined in memory or on a loopback port."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Unpack

from ckbunker_client import (
    BunkerClient,
    Credential,
    Hotp,
    LoopThread,
    MemoryTurns,
    Options,
    Password,
    Route,
    Totp,
)
from fake_bunker import Clock, FakeBunker, FakeColdcard, Fault, Setup, running, serve, serve_usb

from . import duplex

MEMORY_URL = "http://fake-bunker.localhost"


class Pair:
    """A fake `bunker`, a `client` of it, and the fake's `psbt` builder."""

    def __init__(self, bunker: FakeBunker, route: Route) -> None:
        self.bunker = bunker
        self.route = route
        self._turns = MemoryTurns()
        self.client = self.new_client()
        self.psbt = bunker.psbt

    def new_client(self, **options: Unpack[Options]) -> BunkerClient:
        """Another client of the same fake, on the fake's clock. Use it with `async with`."""
        defaults: Options = {"route": self.route, "clock": self.bunker.clock, "turns": self._turns}
        return BunkerClient(MEMORY_URL, **(defaults | options))

    def credential(self, user: str = "alice") -> Credential:
        """The right credential for one of the fake's users."""
        known = self.bunker.settings.users[user]
        if known.mode == "hotp":
            return Hotp(user, known.secret, self.bunker.device.users[user].counter + 1)
        if known.mode == "totp":
            return Totp(user, known.secret)
        return Password(user, known.secret)


@asynccontextmanager
async def memory_route(bunker: FakeBunker) -> AsyncIterator[Route]:
    """Serve the fake, and give the `route` by which clients reach it in memory."""
    async with running(bunker) as runner:

        async def connect(protocol: asyncio.Protocol) -> None:
            if runner.server is None:
                raise RuntimeError("the fake has stopped")
            duplex.join(runner.server(), protocol)

        yield connect


@asynccontextmanager
async def loopback(
    bunker: FakeBunker | None = None,
    *,
    clock: Clock | None = None,
    random: Random | None = None,
    **setup: Unpack[Setup],
) -> AsyncIterator[Pair]:
    """A client and a fake with no port, socket or thread between them.

    The client connects at its first call, so a fault or a login can be set up before that.
    Errors inside the fake are raised at exit.
    """
    if bunker and (setup or clock or random):
        raise TypeError("give either a FakeBunker or the settings for one")
    bunker = bunker or FakeBunker(clock=clock, random=random, **setup)
    async with memory_route(bunker) as route:
        pair = Pair(bunker, route)
        try:
            yield pair
        finally:
            end_waiting(bunker)
            await pair.client.close()
    bunker.raise_errors()


@contextmanager
def serve_in_thread(bunker: FakeBunker) -> Iterator[str]:
    """Serve the fake on a free port of 127.0.0.1, and give the URL.

    This is for synchronous code and other processes.
    """
    background = LoopThread()
    stack = AsyncExitStack()
    try:
        yield background.run(stack.enter_async_context(serve(bunker)))
    finally:
        background.run(stack.aclose())
        background.close()


@contextmanager
def coldcard_on_socket(coldcard: FakeColdcard, *, latency: bool = False) -> Iterator[str]:
    """The fake Coldcard on a Unix socket in a folder of its own. Gives the socket's path."""
    # Not pytest's tmp_path, which is too long for a socket. ckcc wants a "-" in the file's name.
    with TemporaryDirectory() as folder:
        path = Path(folder, "ckcc-simulator.sock")
        with serve_usb(coldcard, path, latency=latency) as socket_path:
            yield socket_path


def end_waiting(bunker: FakeBunker) -> None:
    """Let go of a request that a test left hanging, or closing its client would wait for it."""
    for armed in list(bunker.faults.armed):
        if armed.name is Fault.STALL:
            armed.clear()
    prompt = bunker.device.prompt
    if prompt and prompt.subject in ("transaction", "message"):
        bunker.refuse()
