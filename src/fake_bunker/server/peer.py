"""One browser's socket, as the actions see it: a place to send frames and status pushes."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from aiohttp import web

from .faults import DROPS, Fault, Point
from .process import Process

_FIRST_PUSH_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 120


class Peer:
    def __init__(
        self, process: Process, socket: web.WebSocketResponse, transport: asyncio.Transport
    ) -> None:
        self.process, self.host, self.desk, self.link = (
            process,
            process.host,
            process.desk,
            process.link,
        )
        self.socket = socket
        self.number = next(self.host.journal.connection_numbers)
        self.dropped = False
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._pushing = self._garble_next = False
        self._last_pushed: dict[str, Any] | None = None

    async def send(self, **frame: Any) -> None:
        text = json.dumps(frame)
        self.host.journal.sent(self.number, frame)
        garble, self._garble_next = self._garble_next, False
        await self._write(text[: len(text) // 2] if garble else text)

    async def modal(self, html: str, *, success: bool = False) -> None:
        await self.send(
            show_modal=True, html=html, selector=".js-api-success" if success else ".js-api-fail"
        )

    async def push_status(self) -> None:
        if self._pushing and (status := self.desk.public()) != self._last_pushed:
            self._last_pushed = status
            await self._write(json.dumps({"vue_app_cb": {"update_status": status}}))

    async def keep_pushing(self) -> None:
        await asyncio.sleep(_FIRST_PUSH_SECONDS)
        self._pushing = True
        while True:
            self.link.catch_up()
            await self.push_status()
            patience = min(_KEEP_ALIVE_SECONDS, self.link.seconds_to_timer or _KEEP_ALIVE_SECONDS)
            changed = await self.host.changes.until(
                lambda: self.desk.public() != self._last_pushed, patience
            )
            if not changed and patience == _KEEP_ALIVE_SECONDS:
                self._last_pushed = None

    async def reach(self, point: Point) -> set[Fault]:
        struck = await self.host.faults.strike(
            point, lambda text: self.host.journal.note("fault", text, self.number)
        )
        self._garble_next |= Fault.GARBLED_FRAME in struck
        if struck & DROPS or Fault.EXPIRED_SESSION in struck:
            self.drop()
        return struck

    def drop(self) -> None:
        """May be called from any thread."""
        self.dropped = True
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._transport.abort)

    async def _write(self, text: str) -> None:
        if not self.dropped:
            try:
                await self.socket.send_str(text)
            except ConnectionError:
                self.dropped = True
