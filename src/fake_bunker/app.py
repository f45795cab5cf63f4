"""The fake as an aiohttp server, and running it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from .bunker import FakeBunker
from .coldcard import FakeColdcard
from .control import api as control
from .server.web import routes

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class _Runner(web.ServerRunner):
    """Serves the control API and, for a FakeBunker, CKBunker beside it."""

    def __init__(self, fake: FakeColdcard, *, any_host: bool) -> None:
        super().__init__(web.Server(self._handle, access_log=None))
        self._fake = fake
        self._any_host = any_host
        self._handlers: set[asyncio.Task[None]] = set()

    async def shutdown(self) -> None:
        """A handler may be stalled, or waiting for a person; aiohttp alone would wait for it."""
        for task in self._handlers:
            task.cancel()
        if self._handlers:
            await asyncio.wait(self._handlers)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._handlers.add(task)
        try:
            return await self._route(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            self._fake.errors.append(error)
            raise
        finally:
            self._handlers.discard(task)

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.headers.get("Expect", "").lower() == "100-continue":  # curl, for a long body
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if f"{request.path}/".startswith(f"{control.PREFIX}/"):
            return await control.handle(self._fake, request, any_host=self._any_host)
        if not isinstance(self._fake, FakeBunker):
            raise web.HTTPFound(f"{control.PREFIX}/")
        return await routes.handle(self._fake.server(), request)


@asynccontextmanager
async def running(fake: FakeColdcard, *, any_host: bool = False) -> AsyncIterator[web.BaseRunner]:
    """The server set up, and not yet listening anywhere: `runner.server()` makes a protocol.

    `any_host` lets the control API be reached under any host name.
    """
    runner = _Runner(fake, any_host=any_host)
    await runner.setup()
    try:
        yield runner
    finally:
        await runner.cleanup()


@asynccontextmanager
async def serve(fake: FakeColdcard, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Listen on a TCP port, and give the URL."""
    async with running(fake, any_host=host not in _LOOPBACK) as runner:
        await web.TCPSite(runner, host, port).start()
        yield str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))
