"""The real client and the fake, joined in memory or on a loopback port."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Unpack

from ckbunker_client import BunkerClient, Credential, Hotp, Options, Password, Totp
from ckbunker_client.sync import LoopThread
from ckbunker_client.transport.route import Route
from fake_bunker import Clock, FakeBunker, app
from fake_bunker.bunker import Setup
from fake_bunker.coldcard import FakeColdcard
from fake_bunker.coldcard_socket import serve_usb

from . import duplex

MEMORY_URL = "http://fake-bunker.localhost"


class Pair:
    def __init__(self, bunker: FakeBunker, route: Route) -> None:
        self.bunker, self.route = bunker, route
        self.client = self.new_client()
        self.psbt = bunker.psbt

    def new_client(self, **options: Unpack[Options]) -> BunkerClient:
        """Another client of the same fake, on the fake's clock. Use it with `async with`."""
        defaults: Options = {"route": self.route, "clock": self.bunker.clock}
        return BunkerClient(MEMORY_URL, **(defaults | options))

    def credential(self, user: str = "alice") -> Credential:
        """The right credential for one of the fake's users."""
        known = self.bunker.settings.users[user]
        if known.mode == "hotp":
            return Hotp(user, known.secret, self.bunker.device.users[user].counter + 1)
        return Totp(user, known.secret) if known.mode == "totp" else Password(user, known.secret)


@asynccontextmanager
async def memory_route(bunker: FakeBunker) -> AsyncIterator[Route]:
    async with app.running(bunker) as runner:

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
    """A client and a fake with no port, socket or thread between them. Errors inside the fake are raised at exit."""
    if bunker and (setup or clock or random):
        raise TypeError("give either a FakeBunker or the settings for one")
    bunker = bunker or FakeBunker(clock=clock, random=random, **setup)
    async with memory_route(bunker) as route:
        pair = Pair(bunker, route)
        try:
            yield pair  # the client connects at its first call, so a fault or a login can be set up before
        finally:
            await pair.client.close()
    bunker.raise_errors()


@contextmanager
def serve_in_thread(bunker: FakeBunker) -> Iterator[str]:
    """The fake on a free port of 127.0.0.1, for synchronous code and other processes. Gives the URL."""
    background, stack = LoopThread(), AsyncExitStack()
    try:
        yield background.run(stack.enter_async_context(app.serve(bunker)))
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


@contextmanager
def client_for_any_loop(bunker: FakeBunker, url: str | None = None) -> Iterator[BunkerClient]:
    """A client made outside any event loop, for use on whichever one comes to run it."""
    stack = AsyncExitStack()
    routes: list[Route] = []
    loops: list[asyncio.AbstractEventLoop] = []

    async def connect(protocol: asyncio.Protocol) -> None:
        if not routes:
            loops.append(asyncio.get_running_loop())
            routes.append(await stack.enter_async_context(memory_route(bunker)))
        await routes[0](protocol)

    client = BunkerClient(url, clock=bunker.clock) if url else Pair(bunker, connect).client
    yield client
    for loop in loops:
        if not loop.is_closed():
            loop.run_until_complete(client.close())
            loop.run_until_complete(stack.aclose())
