"""HTTP on one kept-alive connection. httptools parses the answers; no redirect is followed."""

import asyncio
from dataclasses import dataclass, field
from typing import cast
from urllib.parse import urlencode

import httptools

from ..causes import Cause
from ..errors import ConnectError
from .headers import Headers
from .route import Route

_MAX_ANSWER_BYTES = 4 << 20
# A router or proxy may silently forget a connection that is idle for longer.
_KEEP_ALIVE_SECONDS = 15


@dataclass(frozen=True)
class Request:
    """A GET, or a POST if there is a form."""

    path: str
    form: dict[str, str] | None = field(default=None, repr=False)


@dataclass
class Response:
    """An answer. Header names are in lower case."""

    code: int = 0
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    cookies: list[str] = field(default_factory=list, repr=False)
    body: bytes = field(default=b"", repr=False)


class HttpClient:
    """Makes one request at a time."""

    def __init__(self, route: Route, headers: Headers) -> None:
        self._route = route
        self._headers = headers
        self._connection: _Connection | None = None

    async def fetch(self, request: Request) -> Response:
        """Send a request, and keep the cookies that it sets. Raises ConnectError."""
        connection = self._connection
        if connection and connection.is_reusable and not request.form:
            try:
                return await self._fetch_on(connection, request)
            except ConnectError as error:
                # The server may close an idle connection just as we use it.
                if error.cause is not Cause.CONNECTION_LOST or connection is not self._connection:
                    raise
        self.close()
        connection = self._connection = _Connection()
        await self._route(connection)
        return await self._fetch_on(connection, request)

    def close(self) -> None:
        """Drop the connection. The next request makes a new one."""
        if self._connection:
            self._connection.close()
        self._connection = None

    async def _fetch_on(self, connection: "_Connection", request: Request) -> Response:
        try:
            response = await connection.send(self._serialize(request))
        except BaseException:
            connection.close()
            raise
        self._headers.keep_cookies(response.cookies)
        return response

    def _serialize(self, request: Request) -> bytes:
        method = "GET"
        body = ""
        lines = [f"{name}: {value}" for name, value in self._headers.current().items()]
        if request.form:
            method = "POST"
            body = urlencode(request.form)
            lines.append("Content-Type: application/x-www-form-urlencoded")
            lines.append(f"Content-Length: {len(body)}")
        return "\r\n".join([f"{method} {request.path} HTTP/1.1", *lines, "", body]).encode()


class _Connection(asyncio.Protocol):
    """asyncio calls the `connection_` and `data_` methods, and the parser those with `on_`."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._parser = httptools.HttpResponseParser(self)
        self._answer: asyncio.Future[Response] | None = None
        self._response = Response()
        self._chunks: list[bytes] = []
        self._received = 0
        self._idle_since = self._loop.time()

    @property
    def is_reusable(self) -> bool:
        idle_seconds = self._loop.time() - self._idle_since
        return self._transport is not None and idle_seconds < _KEEP_ALIVE_SECONDS

    def send(self, request: bytes) -> asyncio.Future[Response]:
        answer = self._answer = self._loop.create_future()
        self._received = 0
        if self._transport:
            self._transport.write(request)
        else:
            self.close()
        return answer

    def close(self) -> None:
        self._fail(Cause.CONNECTION_LOST, "the connection closed before the bunker answered")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        has_length = self._response.headers.keys() & {"content-length", "transfer-encoding"}
        if self._response.code and not has_length:
            self.on_message_complete()
        self.close()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > _MAX_ANSWER_BYTES:
            self._fail(Cause.NOT_A_BUNKER, "the page is larger than any of CKBunker's")
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(Cause.NOT_A_BUNKER, "the answer is not HTTP")

    def on_header(self, name: bytes, value: bytes) -> None:
        key = name.decode("latin-1").lower()
        text = value.decode("latin-1")
        if key == "set-cookie":
            self._response.cookies.append(text)
        else:
            self._response.headers[key] = text

    def on_headers_complete(self) -> None:
        self._response.code = self._parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        response = self._response
        response.body = b"".join(self._chunks)
        self._response = Response()
        self._chunks = []
        if response.code < 200:  # an interim answer, such as Early Hints
            return
        self._idle_since = self._loop.time()
        if self._answer and not self._answer.done():
            self._answer.set_result(response)
        if not self._parser.should_keep_alive():
            self.close()

    def _fail(self, cause: Cause, detail: str) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectError(cause, detail))
        if self._transport:
            self._transport.abort()
        self._transport = None
