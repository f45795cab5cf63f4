"""The WebSocket, on websockets' I/O-free core so that a whole request can leave in one write.

Closing it while a request runs can make CKBunker drop the device. So a request stays pending until
its pong, whether or not its caller still waits.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import cast

from websockets import http11
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from ..causes import Cause
from ..errors import ConnectError
from ..wire.exchange import Exchange
from ..wire.frames import PING, Garbled, Pushed, parse_frame
from ..wire.status import Status
from .headers import Headers
from .http import Response
from .obstacles import upgrade_obstacle

_MAX_FRAME_BYTES = 4 << 20
_ALL = slice(None)
_DATA_OPCODES = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)
# Outside the hierarchy of loggers: at DEBUG the library would log cookies and credentials.
_NO_LOG = logging.Logger("", logging.FATAL)


class Socket(asyncio.Protocol):
    """One connection. It sends no keep-alive pings: the server answers none while it signs."""

    def __init__(self, uri: str, headers: Headers) -> None:
        self.error: ConnectError | None = None
        """Why it is closed."""
        self.latest: Status | None = None
        """The last status pushed. The first comes 250 ms after connecting."""
        self.pushes = 0
        self.pending: Exchange | None = None
        """The request whose pong has not come yet."""
        self.answer_seconds = 0.0
        """How long the last request or ping took."""
        self._loop = asyncio.get_running_loop()
        self._replies: list[bytes] = []
        self._ws = ClientProtocol(parse_uri(uri), max_size=_MAX_FRAME_BYTES, logger=_NO_LOG)
        self._headers = headers
        self._transport: asyncio.Transport | None = None
        self._fragments: list[bytes] = []
        self._retired: ConnectError | None = None
        self._news = asyncio.Event()

    @property
    def is_open(self) -> bool:
        """Whether frames can be sent, as far as we know."""
        return self._ws.state is State.OPEN and not (self.error or self._retired)

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for frames until the condition holds. Raises ConnectError if it closes first."""
        while not condition():
            self.raise_if_closed()
            self._news.clear()
            await self._news.wait()

    def raise_if_closed(self) -> None:
        """Raise the ConnectError that says why it closed, if it has."""
        if self.error:
            raise ConnectError(self.error.cause, self.error.detail)

    async def request(self, exchange: Exchange, part: slice = _ALL) -> list[bytes]:
        """Write the exchange's frames and a ping at once. Gives all that came until the pong."""
        await self.until(lambda: self.is_open and not self.pending)
        for frame in (*exchange.frames[part], PING):
            self._ws.send_text(frame.encode())
        exchange.begin(self.latest)
        self.pending = exchange
        replies = self._replies = []
        started = self._loop.time()
        self._flush()
        await self.until(lambda: exchange.done)
        self.answer_seconds = self._loop.time() - started
        exchange.answered_in(self.answer_seconds)
        return replies

    def retire(self, detail: str, cause: Cause = Cause.CONNECTION_LOST) -> None:
        """Take no more requests, and close as soon as none is pending."""
        self._retired = ConnectError(cause, detail)
        self._close_if_retired()

    def close(self, detail: str = "the client closed the connection") -> None:
        """Close now, whatever is pending."""
        self._shut(ConnectError(Cause.CONNECTION_LOST, detail))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Ask for the upgrade."""
        self._transport = cast(asyncio.Transport, transport)
        request = self._ws.connect()
        del request.headers["Host"]
        request.headers.update(self._headers.current())
        self._ws.send_request(request)
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        """Tell whoever waits."""
        self._transport = None
        self._ws.receive_eof()
        self._dispatch()  # a response without a length ends here
        self.close("the connection to the bunker was lost")

    def data_received(self, data: bytes) -> None:
        """Pass each whole frame on to the pending request."""
        self._ws.receive_data(data)
        self._dispatch()
        self._flush()
        if self._ws.close_expected() or self._ws.handshake_exc:
            self.close("the bunker closed the connection")
        self._news.set()

    def _dispatch(self) -> None:
        for event in self._ws.events_received():
            if isinstance(event, http11.Response) and self._ws.handshake_exc:
                headers = {name.lower(): value for name, value in event.headers.raw_items()}
                self._shut(upgrade_obstacle(Response(event.status_code, headers)))
            elif isinstance(event, Frame) and event.opcode in _DATA_OPCODES:
                self._fragments.append(bytes(event.data))
                if event.fin:
                    self._receive(b"".join(self._fragments))
                    self._fragments = []

    def _receive(self, data: bytes) -> None:
        event = parse_frame(data)
        if isinstance(event, Pushed):
            self.latest = event.status
            self.pushes += 1
        elif isinstance(event, Garbled) and self.is_open:
            self._give_up_on_garbled()
        if self.pending:
            self._replies.append(data)
            self.pending.feed(event)
            if self.pending.done:
                self.pending = None
        self._close_if_retired()

    def _give_up_on_garbled(self) -> None:
        if self.pending and self.pending.frames:
            self._ws.send_text(PING.encode())  # what we could not read may have been the pong
        else:
            self.pending = None
        self.retire("the bunker sent a frame that cannot be read", Cause.GARBLED)

    def _close_if_retired(self) -> None:
        if self._retired and not self.pending:
            self._shut(self._retired)

    def _shut(self, error: ConnectError) -> None:
        if self.error:
            return
        self.error = error
        self.pending = None
        if self._ws.state is State.OPEN:
            self._ws.send_close()
            self._flush()
        if self._transport:
            self._transport.abort()
        self._news.set()

    def _flush(self) -> None:
        data = b"".join(self._ws.data_to_send())
        if data and self._transport and not self._transport.is_closing():
            self._transport.write(data)
