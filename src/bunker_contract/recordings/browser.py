"""A raw browser tab on an in-memory fake: it sends any frame and judges nothing."""

import asyncio
import json
from typing import Any, Self

import aiohttp

from ckbunker_client.transport.route import Route, RouteConnector
from ckbunker_client.wire.frames import PING, Page, parse_page

from ..testing.harness import MEMORY_URL
from .format import Json, reply

_TURNS_TO_SETTLE = 60


async def settle(task: asyncio.Task[Any] | None = None) -> None:
    """In memory nothing takes time: what has not happened after a few turns of the loop never will."""
    for _ in range(_TURNS_TO_SETTLE):
        if task and task.done():
            return
        await asyncio.sleep(0)


class Browser:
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
        async with self.http.get(path) as response:
            return parse_page(await response.text())

    async def socket(self) -> aiohttp.ClientWebSocketResponse:
        self._socket = self._socket or await self.http.ws_connect(
            f"/websocket/{(await self.page()).token}"
        )
        return self._socket

    async def send(self, frame: str | bytes) -> None:
        socket = await self.socket()
        await (socket.send_str(frame) if isinstance(frame, str) else socket.send_bytes(frame))

    async def replies(self) -> tuple[list[Json], str]:
        """The frames up to the next pong, and whether the socket is then `open`, `silent` or `closed`."""
        socket, frames = await self.socket(), list[Json]()
        try:
            await socket.send_str(PING)
        except ConnectionError:
            return frames, "closed"
        while True:
            await settle(receiving := asyncio.create_task(socket.receive()))
            if receiving.cancel():
                await asyncio.wait([receiving])
                return frames, "silent"
            message = receiving.result()
            if message.type is not aiohttp.WSMsgType.TEXT:
                return frames, "closed"
            if "_pong" in message.json():
                return frames, "open"
            frames += filter(None, [reply(message.data)])

    async def act(self, action: str, *args: object) -> list[Json]:
        await self.send(json.dumps({"action": action, "args": args}))
        return (await self.replies())[0]

    async def request(self, line: str) -> Json:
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
