"""A raw browser tab on an in-memory fake: it sends any frame and judges nothing."""

import asyncio
import json
from typing import Any, Self

import aiohttp

from ckbunker_client import PING, Page, Route, parse_page

from ..engine.plain_http import RouteConnector
from ..testing.harness import MEMORY_URL
from .format import Json, reply

_TURNS_TO_SETTLE = 60


async def settle(task: asyncio.Task[Any] | None = None) -> None:
    """Let the event loop run until this task is done, or nothing more happens.

    In memory nothing takes time: what has not happened after a few turns of the loop never will.
    """
    for _ in range(_TURNS_TO_SETTLE):
        if task and task.done():
            return
        await asyncio.sleep(0)


class Browser:
    """One cookie and one socket. Use it with `async with`."""

    def __init__(self, route: Route) -> None:
        self.http = aiohttp.ClientSession(MEMORY_URL, connector=RouteConnector(route))
        self._socket: aiohttp.ClientWebSocketResponse | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._socket:
            closing = asyncio.create_task(self._socket.close())
            await settle(closing)  # a stalled handler would never answer
            closing.cancel()
            await asyncio.wait([closing])
        await self.http.close()

    async def page(self, path: str = "/") -> Page:
        """Load a page, for its status and its socket's token."""
        async with self.http.get(path) as response:
            return parse_page(await response.text())

    async def socket(self) -> aiohttp.ClientWebSocketResponse:
        """The tab's socket, which is opened at first use."""
        if self._socket is None:
            page = await self.page()
            self._socket = await self.http.ws_connect(f"/websocket/{page.token}")
        return self._socket

    async def send(self, frame: str | bytes) -> None:
        """Send a text or a binary frame as it is."""
        socket = await self.socket()
        if isinstance(frame, str):
            await socket.send_str(frame)
        else:
            await socket.send_bytes(frame)

    async def replies(self) -> tuple[list[Json], str]:
        """The frames up to the next pong, and the socket's state: `open`, `silent` or `closed`."""
        socket = await self.socket()
        frames: list[Json] = []
        try:
            await socket.send_str(PING)
        except ConnectionError:
            return frames, "closed"
        while True:
            receiving = asyncio.create_task(socket.receive())
            await settle(receiving)
            if receiving.cancel():
                await asyncio.wait([receiving])
                return frames, "silent"
            message = receiving.result()
            if message.type is not aiohttp.WSMsgType.TEXT:
                return frames, "closed"
            if "_pong" in message.json():
                return frames, "open"
            if frame := reply(message.data):
                frames.append(frame)

    async def act(self, action: str, *args: object) -> list[Json]:
        """Send one action, and give its replies."""
        await self.send(json.dumps({"action": action, "args": args}))
        frames, _ = await self.replies()
        return frames

    async def request(self, line: str) -> Json:
        """Make a request such as `GET /setup`, and give the response as it is recorded."""
        method, path = line.split()
        if method == "UPGRADE":
            try:
                async with self.http.ws_connect(path):
                    return {"code": 101}
            except aiohttp.WSServerHandshakeError as error:
                return {"code": error.status}
        async with self.http.request(method, path, allow_redirects=False) as response:
            return {
                "code": response.status,
                "location": response.headers.get("Location"),
                "sets_cookies": sorted(response.cookies),
                "has_ws_url": "WEBSOCKET_URL" in await response.text(),
            }
