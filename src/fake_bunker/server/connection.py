"""The sending side of one client's socket: replies, status pushes, and the faults on both."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from aiohttp import WSMsgType, web

from . import wire_json
from .faults import DROPS, Fault, Point
from .journal import Entry, Kind, describe_reply
from .observers.requests import Request
from .process import BunkerProcess

FIRST_PUSH_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 120
_KEPT_FRAMES = 100
_BREAKS = DROPS | {Fault.EXPIRED_SESSION}
_PONG = wire_json.encode({"_pong": 1})


class Connection:
    """One socket, as the actions see it."""

    request: Request
    """The one being handled."""

    def __init__(
        self, process: BunkerProcess, socket: web.WebSocketResponse, transport: asyncio.Transport
    ) -> None:
        self.process = process
        self.environment = process.environment
        self.status = process.status
        self.link = process.link
        self.number = next(self.environment.journal.connection_numbers)
        self.dropped = False
        """Whether the server's side broke it. The handler at work is not told, and carries on."""
        self.garbled = False
        """Whether it was sent a broken frame, after which a client may well give up on it."""
        self.recent_frames: deque[Entry] = deque(maxlen=_KEPT_FRAMES)
        """Its lines of the journal that belong to no payment yet."""
        self.payment_frames: list[Entry] | None = None
        """Where replies are noted while a payment is being handled."""
        self._socket = socket
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._garble_next = False
        self._pushing = False
        self._last_push = b""
        self._pushed_at = self._loop.time()

    # Replies

    async def send(self, **frame: Any) -> bool:
        """Send a reply, and say whether it went out whole.

        Raises ConnectionError if the client has gone, which ends the handler as in CKBunker.
        """
        self.request.answered = True
        description = describe_reply(frame)
        if self._garble_next:
            description = f"the first half of: {description}"
        whole = not (self.dropped or self._garble_next)
        kind: Kind = "withheld" if self.dropped else "out"
        try:
            await self._write(wire_json.encode(frame))
        except ConnectionError:
            kind = "withheld"
            raise
        finally:
            self.note(kind, description)
        return whole

    async def modal(self, html: str, *, success: bool = False) -> bool:
        """Send the success or the fail modal, as `send` does."""
        selector = ".js-api-success" if success else ".js-api-fail"
        return await self.send(show_modal=True, html=html, selector=selector)

    async def pong(self) -> None:
        """Answer a `_ping`."""
        await self._write(_PONG)

    async def log_out(self) -> None:
        """Send the client to the logout page, and break the connection."""
        with suppress(ConnectionError):
            await self._write(wire_json.encode({"redirect": "/logout"}))
        self.drop()

    def withhold(self, **frame: Any) -> None:
        """Note a reply that a fault keeps from being sent."""
        self.note("withheld", describe_reply(frame))

    def note(self, kind: Kind, text: str) -> Entry:
        """Add a line to the journal, and to the payment that it belongs to."""
        entry = self.environment.journal.note(kind, text, self.number)
        if self.payment_frames is not None and kind != "in":
            self.payment_frames.append(entry)
        else:
            self.recent_frames.append(entry)
        return entry

    async def _write(self, reply: bytes) -> None:
        if self._garble_next:
            self._garble_next = False
            self.garbled = True
            reply = reply[: len(reply) // 2]
        if not self.dropped:
            await self._socket.send_frame(reply, WSMsgType.TEXT)

    # Status pushes

    async def keep_pushing(self) -> None:
        """Push the status whenever it changes. Raises ConnectionError once the client has gone."""
        changes = self.environment.changes
        self._pushing = True
        while True:
            if self.link.blocked:
                await self.link.unblocked()
            seen = changes.count
            await self._push()
            await changes.after(seen)

    async def keep_alive(self) -> None:
        """Have the status pushed again whenever none has been for two minutes."""
        while True:
            pushed_at = self._pushed_at
            await asyncio.sleep(pushed_at + _KEEP_ALIVE_SECONDS - self._loop.time())
            if self._pushed_at == pushed_at:
                self._pushed_at = self._loop.time()
                self._last_push = b""
                self.environment.changes.notify()

    async def announce(self) -> None:
        """Let the status out where the real server first waits for the device.

        Under `latency` the handler waits there too, and `keep_pushing` sees to it.
        """
        if self._pushing and not self.environment.faults.time_scale:
            with suppress(ConnectionError):
                await self._push()
        self.environment.changes.notify()

    async def _push(self) -> None:
        push = wire_json.encode({"vue_app_cb": {"update_status": self.status.public()}})
        if push != self._last_push and not self.dropped:
            self._last_push = push
            self._pushed_at = self._loop.time()
            await self._socket.send_frame(push, WSMsgType.TEXT)

    # Faults

    async def reach(self, point: Point) -> set[Fault]:
        """Let the faults that are armed at this point strike, and say which did."""
        faults = self.environment.faults
        if not faults.armed:
            return set()
        struck = await faults.strike(point, lambda text: self.note("fault", text))
        if Fault.GARBLED_FRAME in struck:
            self._garble_next = True
        if struck & _BREAKS:
            self.drop()
        if Fault.STALL in struck:
            await self.link.unblocked()
        return struck

    def meets(self, fault: Fault, point: Point) -> bool:
        """Let one fault strike, if it is armed at this point."""
        struck = self.environment.faults.take(fault, point)
        if struck:
            self.note("fault", f"{fault} at {point}")
        return struck

    def drop(self) -> None:
        """Break the connection. Any thread may call it."""
        self.dropped = True
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._transport.abort)
