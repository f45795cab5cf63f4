"""The WebSocket, on websockets' I/O-free core so that a whole request can leave in one write."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import cast

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from ..errors import Cause, ConnectError
from ..wire.exchange import Exchange
from ..wire.frames import PING, Garbled, Pushed, parse_frame
from ..wire.status import Status

_MAX_FRAME_BYTES = 4 << 20


class Socket(asyncio.Protocol):
    """It sends no keep-alive pings: the server answers none while it signs."""

    def __init__(self, uri: str, headers: Mapping[str, str]) -> None:
        self.response: Response | None = None
        self.error: ConnectError | None = None
        self.latest: Status | None = None
        self.pushes = 0
        self.tap: Callable[[bytes], None] | None = None
        """Sees each frame as it arrives."""
        # A logger outside the hierarchy: at DEBUG the library would log cookies and credentials.
        self._ws = ClientProtocol(
            parse_uri(uri), max_size=_MAX_FRAME_BYTES, logger=logging.Logger("", logging.FATAL)
        )
        self._headers = headers
        self._transport: asyncio.Transport | None = None
        self._exchange: Exchange | None = None
        self._fragments: list[bytes] = []
        self._news = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self._ws.state is State.OPEN and self.error is None

    async def until(self, condition: Callable[[], object]) -> None:
        """Raises ConnectError if the socket closes first."""
        while not condition():
            if self.error:
                raise ConnectError(self.error.cause, self.error.detail)
            self._news.clear()
            await self._news.wait()

    async def run(self, frames: list[str], exchange: Exchange) -> None:
        """If it does not reach its pong the socket is dropped, so a late reply can never answer the next request."""
        await self.until(lambda: self.is_open)
        self._exchange = exchange
        try:
            for frame in (*frames, PING):
                self._ws.send_text(frame.encode())
            exchange.begin(self.latest)
            self._flush()
            await self.until(lambda: exchange.done)
        finally:
            self._exchange = None
            if not exchange.done:
                self.drop(Cause.CONNECTION_LOST, "an unfinished request was abandoned")

    def close(self) -> None:
        if self.is_open:
            self._ws.send_close()
            self._flush()
        self.drop(Cause.CONNECTION_LOST, "the client closed the connection")

    def drop(self, cause: Cause, detail: str) -> None:
        self.error = self.error or ConnectError(cause, detail)
        if self._transport:
            self._transport.abort()
        self._news.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        request = self._ws.connect()
        request.headers.update(self._headers)
        self._ws.send_request(request)
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._ws.receive_eof()
        self._dispatch()  # a response without a length ends here
        self.drop(Cause.CONNECTION_LOST, "the connection to the bunker was lost")

    def data_received(self, data: bytes) -> None:
        self._ws.receive_data(data)
        self._dispatch()
        self._flush()
        if self._ws.close_expected() or self._ws.handshake_exc:
            self.drop(Cause.CONNECTION_LOST, "the bunker closed the connection")
        self._news.set()

    def _dispatch(self) -> None:
        for event in self._ws.events_received():
            if isinstance(event, Response):
                self.response = event
            elif isinstance(event, Frame) and event.opcode in (
                Opcode.TEXT,
                Opcode.BINARY,
                Opcode.CONT,
            ):
                self._fragments.append(bytes(event.data))
                if event.fin and not self.error:
                    data, self._fragments = b"".join(self._fragments), []
                    self._receive(data)

    def _receive(self, data: bytes) -> None:
        event = parse_frame(data)
        if self.tap:
            self.tap(data)
        if isinstance(event, Garbled):
            self.drop(Cause.GARBLED, "the bunker sent a frame that cannot be read")
        if isinstance(event, Pushed):
            self.latest, self.pushes = event.status, self.pushes + 1
        if self._exchange and not self._exchange.done:
            self._exchange.feed(event)

    def _flush(self) -> None:
        if (
            (data := b"".join(self._ws.data_to_send()))
            and self._transport
            and not self._transport.is_closing()
        ):
            self._transport.write(data)
