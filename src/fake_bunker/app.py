"""The fake as an aiohttp application, and running it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from .bunker import FakeBunker
from .coldcard import FakeColdcard
from .control import api as control
from .server import routes


def create_app(bunker: FakeColdcard, *, any_host: bool = False) -> web.Application:
    """`any_host` lets the control API be reached under any host name."""
    handlers: set[asyncio.Task[object]] = set()

    async def handle(request: web.Request) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        handlers.add(task)
        try:
            if f"{request.path}/".startswith(f"{control.PREFIX}/"):
                return await control.handle(bunker, request, any_host=any_host)
            if not isinstance(bunker, FakeBunker):
                raise web.HTTPFound(f"{control.PREFIX}/")
            return await routes.handle(bunker.server(), request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            bunker.errors.append(error)
            raise
        finally:
            handlers.discard(task)

    async def stop_handlers(app: web.Application) -> None:
        """A handler may be stalled, or waiting for a person; aiohttp alone would wait for it."""
        for task in handlers:
            task.cancel()
        if handlers:
            await asyncio.wait(handlers)

    app = web.Application()
    app.router.add_route("*", r"/{path:[\s\S]*}", handle)
    app.on_shutdown.append(stop_handlers)
    return app


@asynccontextmanager
async def running(bunker: FakeColdcard, *, any_host: bool = False) -> AsyncIterator[web.AppRunner]:
    """The application set up, and not yet listening anywhere."""
    runner = web.AppRunner(create_app(bunker, any_host=any_host), access_log=None)
    await runner.setup()
    try:
        yield runner
    finally:
        await runner.cleanup()


@asynccontextmanager
async def serve(bunker: FakeColdcard, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Listen on a TCP port, and give the URL."""
    async with running(bunker, any_host=host not in ("127.0.0.1", "::1", "localhost")) as runner:
        await web.TCPSite(runner, host, port).start()
        yield str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))
