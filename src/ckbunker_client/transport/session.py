"""A browser's part: the login, the page and the socket. It knows nothing of taking turns."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar, cast

from yarl import URL

from ..causes import Cause
from ..clock import Clock
from ..errors import ConnectError
from ..wire.exchange import QUICK_ANSWER_SECONDS, Exchange
from ..wire.frames import PING, Page, parse_page
from ..wire.status import Status
from .headers import Headers
from .http import HttpClient, Request, Response
from .obstacles import page_obstacle
from .route import Route
from .socket import Socket
from .taps import Listener, Tap, Traffic

Answer = TypeVar("Answer")

# An idle socket that is slower than this is replaced, which does no harm if it was alive.
_PONG_SECONDS = 2
# Only a page renews the cookie and shows the bunker's clock, so pushes never stand in for long.
_PAGE_SECONDS = 10


@dataclass(frozen=True)
class Login:
    """How to log in to a bunker that runs in login mode."""

    password: str = field(repr=False)
    captcha: Callable[[bytes], str | Awaitable[str]] = field(repr=False)
    """Is given the image and returns its eight characters."""


class Session:
    """One cookie, one HTTP connection and one socket, each made when it is first needed."""

    def __init__(
        self,
        url: URL,
        route: Route,
        headers: Headers,
        clock: Clock,
        login: Login | None,
        tap: Tap | None,
        listen: Listener | None,
    ) -> None:
        self.url = url
        self.closed = False
        self.last_page: Page | None = None
        self._last_page_time = 0.0
        self._prefix = url.raw_path.rstrip("/")
        self._route = route
        self._headers = headers
        self._clock = clock
        self._login = login
        self._tap = tap
        self._listen = listen
        self._http = HttpClient(route, headers)
        self._sockets: list[Socket] = []
        """The last is in use. Any before it still wait for an answer."""
        self._loading = asyncio.Lock()
        self._opening = asyncio.Lock()

    @property
    def token(self) -> str | None:
        """It changes when the bunker restarts."""
        return self.last_page.token if self.last_page else None

    async def page(self, path: str = "") -> Page:
        """The root page shows what the bunker last read. `setup` makes it ask the device first."""
        page = await self._load(path)
        if self._tap:
            self._tap(Traffic(page.raw_status, http=f"GET /{path}"))
        return page

    def pushed_status(self) -> Status | None:
        """What the socket was last told, if that may stand in for a page."""
        page_age = abs(self._clock.time() - self._last_page_time)
        if self._sockets and self._sockets[-1].is_open and page_age < _PAGE_SECONDS:
            return self._sockets[-1].latest
        return None

    def is_slow(self) -> bool:
        """Whether the last ping took so long that no answer will count as a quick one."""
        return self._sockets[-1].answer_seconds > QUICK_ANSWER_SECONDS / 2

    async def socket(self) -> Socket:
        """The socket, opened anew if it is known to have closed."""
        async with self._opening:
            if not (self._sockets and self._sockets[-1].is_open):
                socket = await self._open_socket(await self.page())
                self._sockets = [each for each in self._sockets if not each.error]
                self._sockets.append(socket)
            return self._sockets[-1]

    async def check_socket(self) -> None:
        """Prove that the socket is alive, and replace it once if it is not."""
        socket = await self.socket()
        try:
            async with asyncio.timeout(_PONG_SECONDS):
                await socket.request(Exchange())
        except (TimeoutError, ConnectError):
            if socket.pending and socket.pending.frames:
                return  # `connect` was called while another call's request runs
            socket.close("the idle connection had died")
            async with self._loading:
                self._http.close()  # whatever killed the one has killed the other
            socket = await self.socket()
            await socket.request(Exchange())

    async def run(self, exchange: Exchange) -> None:
        """Send a request on the socket that was checked, and wait for its answer.

        Raises ConnectError. If it is cancelled, the request stays pending: see `answered`.
        """
        socket = self._sockets[-1]
        if self._tap:
            await self._run_tapped(socket, exchange, self._tap)
        else:
            replies = await socket.request(exchange)
            if self._listen:
                self._listen([*exchange.frames, PING], replies)
        if socket.error and socket.error.cause is Cause.GARBLED:
            socket.raise_if_closed()

    async def answered(self, seconds: float) -> None:
        """Wait for the answer to a pending request. If none comes, later ones get a new socket."""
        for socket in self._sockets[-1:]:
            try:
                async with asyncio.timeout(seconds):
                    await _nothing_pending(socket)
            except TimeoutError:
                socket.retire("a request went unanswered")

    def close(self) -> None:
        """Drop every connection, and make no more."""
        self.closed = True
        self._http.close()
        for socket in self._sockets:
            socket.close()

    async def _run_tapped(self, socket: Socket, exchange: Exchange, tap: Tap) -> None:
        for index in range(len(exchange.frames)):
            replies = await socket.request(exchange, slice(index, index + 1))
            status = (await self._load("")).raw_status
            tap(Traffic(status, frame=exchange.frames[index], replies=tuple(replies)))

    async def _open_socket(self, page: Page) -> Socket:
        scheme = self.url.scheme.replace("http", "ws")
        origin = f"{scheme}://{self.url.host_port_subcomponent}"
        socket = Socket(f"{origin}{self._prefix}/websocket/{page.token}", self._headers)
        try:
            await self._route(socket)
            await socket.until(lambda: socket.is_open)
            self._raise_if_closed()
        except BaseException:
            socket.close()
            raise
        return socket

    async def _load(self, path: str) -> Page:
        async with self._loading:  # two first visits at once would get two sessions
            response = await self._fetch(path)
            if self._login and _wants_login(response):
                await self._log_in(self._login)
                response = await self._fetch(path)
                if _wants_login(response):
                    detail = "the bunker did not accept the password and captcha"
                    raise ConnectError(Cause.LOGIN_FAILED, detail)
        if response.code != 200:
            raise page_obstacle(response)
        now = self._clock.time()
        self.last_page = parse_page(response.body.decode(errors="replace"), _skew(now, response))
        self._last_page_time = now
        return self.last_page

    async def _log_in(self, login: Login) -> None:
        await self._fetch("login")
        image = await self._fetch("captcha")
        if image.code != 200:
            detail = f"the captcha could not be loaded: HTTP {image.code}"
            raise ConnectError(Cause.LOGIN_FAILED, detail)
        answer = await awaited(login.captcha(image.body))
        self._raise_if_closed()
        await self._http.fetch(
            Request(
                f"{self._prefix}/login", {"password": login.password, "captcha": answer.strip()}
            )
        )

    async def _fetch(self, path: str) -> Response:
        self._raise_if_closed()
        return await self._http.fetch(Request(f"{self._prefix}/{path}"))

    def _raise_if_closed(self) -> None:
        if self.closed:
            raise ConnectError(Cause.CONNECTION_LOST, "the client was closed")


async def awaited(answer: Answer | Awaitable[Answer]) -> Answer:
    """What a callback returned, whether it is a plain function or a coroutine."""
    if inspect.isawaitable(answer):
        return cast(Answer, await answer)
    return answer


async def _nothing_pending(socket: Socket) -> None:
    with suppress(ConnectError):
        await socket.until(lambda: not socket.pending)


def _wants_login(response: Response) -> bool:
    return page_obstacle(response).cause is Cause.LOGIN_REQUIRED


def _skew(now: float, response: Response) -> float | None:
    date = parsedate_tz(response.headers.get("date", ""))
    if date and 1970 <= date[0] <= 9999:
        return now - mktime_tz(date)
    return None
