"""A browser's part: the cookie, the login, the page and the socket. It follows no redirect."""

import asyncio
import inspect
import re
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple, TypeVar, cast
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from ..errors import Cause, ConnectError
from ..wire.exchange import Exchange
from ..wire.frames import Page, parse_page
from ..wire.status import Status
from .route import Route, RouteConnector
from .socket import Socket

Answer = TypeVar("Answer")

_MAX_PAGE_BYTES = 4 << 20


@dataclass(frozen=True)
class Login:
    password: str = field(repr=False)
    captcha: Callable[[bytes], str | Awaitable[str]] = field(repr=False)
    """Is given the image and returns its eight characters."""


class _Reply(NamedTuple):
    code: int
    location: str
    date: str
    body: bytes


class Session:
    def __init__(
        self,
        url: URL,
        route: Route,
        now: Callable[[], float],
        headers: Mapping[str, str],
        cookie: str | None,
        login: Login | None,
    ) -> None:
        self._base, self._route, self._now, self._login = url.with_user(None), route, now, login
        self._headers = dict(headers)
        if url.user:
            self._headers["Authorization"] = (
                "Basic " + b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
            )
        # Our own jar: there is one origin, and aiohttp's drops the cookies of a bare IP address.
        self._cookies: dict[str, str] = {}
        if cookie := (cookie or "").strip():
            self._keep_cookies(
                cookie.split(";") if re.search(r"(^|;)\s*X=", cookie) else [f"X={cookie}"]
            )
        for name, value in self._request_headers().items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(
                "[\t -~]*", value
            ):
                raise ValueError(f"the header {name!r} holds characters that a header cannot")
        self._http: aiohttp.ClientSession | None = None
        self._socket: Socket | None = None
        self._loading, self._opening = asyncio.Lock(), asyncio.Lock()

    async def page(self, path: str) -> Page:
        """`setup` makes the bunker ask the device first. The root page shows what it last heard."""
        async with self._loading:  # two first visits at once would get two sessions
            reply = await self._fetch("GET", path)
            if self._login and _diagnose(reply.code, reply.location).cause is Cause.LOGIN_REQUIRED:
                await self._log_in(self._login)
                reply = await self._fetch("GET", path)
                if _diagnose(reply.code, reply.location).cause is Cause.LOGIN_REQUIRED:
                    raise ConnectError(
                        Cause.LOGIN_FAILED, "the bunker did not accept the password and captcha"
                    )
            if reply.code != 200:
                raise _diagnose(reply.code, reply.location)
            date = parsedate_tz(reply.date)
            skew = self._now() - mktime_tz(date) if date and 1970 <= date[0] <= 9999 else None
            return parse_page(reply.body.decode(errors="replace"), skew)

    async def fresh_status(self) -> Status:
        return (await self.page("setup")).status

    async def idle_status(self) -> Status:
        """A fresh status once nobody is signing: an upload now could be signed on their credentials."""
        while True:
            socket = await self.socket()
            seen = socket.pushes
            status = await self.fresh_status()
            if not status.busy_signing:
                return status
            await socket.until(
                lambda: socket.pushes > seen and socket.latest and not socket.latest.busy_signing
            )

    async def socket(self) -> Socket:
        async with self._opening:
            if not (self._socket and self._socket.is_open):
                page = await self.page("")
                self._socket = await self._open_socket(page.token)
            return self._socket

    async def run(self, frames: list[str], exchange: Exchange | None = None) -> Exchange:
        exchange = exchange or Exchange()
        await (await self.socket()).run(frames, exchange)
        return exchange

    async def close(self) -> None:
        http, self._http = self._http, None
        if self._socket:
            self._socket.close()
        if http:
            await http.close()

    async def _open_socket(self, token: str) -> Socket:
        address = (self._base / "websocket" / token).with_scheme(
            self._base.scheme.replace("http", "ws")
        )
        socket = Socket(str(address), self._request_headers())
        try:
            await self._route(socket)
            await socket.until(lambda: socket.response)
            if not socket.is_open and socket.response:
                code, locations = (
                    socket.response.status_code,
                    socket.response.headers.get_all("Location"),
                )
                error = _diagnose(code, locations[0] if locations else "")
                if code in (302, 502, 503, 504):
                    raise error
                detail = f"the page loads, but the WebSocket upgrade got HTTP {code}: a proxy must pass on Upgrade, "
                raise ConnectError(Cause.UPGRADE_BLOCKED, detail + "Connection and the cookie")
        except BaseException:
            socket.close()
            raise
        return socket

    async def _log_in(self, login: Login) -> None:
        await self._fetch("GET", "login")
        image = await self._fetch("GET", "captcha")
        if image.code != 200:
            raise ConnectError(
                Cause.LOGIN_FAILED, f"the captcha could not be loaded: HTTP {image.code}"
            )
        answer = await settled(login.captcha(image.body))
        await self._fetch("POST", "login", {"password": login.password, "captcha": answer.strip()})

    async def _fetch(self, method: str, path: str, form: dict[str, str] | None = None) -> _Reply:
        self._http = self._http or aiohttp.ClientSession(
            connector=RouteConnector(self._route),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
        )
        try:
            async with self._http.request(
                method,
                self._base / path,
                data=form,
                headers=self._request_headers(),
                allow_redirects=False,
            ) as response:
                body = b""
                async for chunk in response.content.iter_any():
                    if len(body := body + chunk) > _MAX_PAGE_BYTES:
                        raise ConnectError(
                            Cause.NOT_A_BUNKER, "the page is larger than any of CKBunker's"
                        )
        except aiohttp.ClientResponseError:
            raise ConnectError(Cause.NOT_A_BUNKER, "the answer is not HTTP") from None
        except (aiohttp.ClientError, OSError) as error:
            raise ConnectError(
                Cause.CONNECTION_LOST, f"the bunker did not answer ({type(error).__name__})"
            ) from None
        headers = response.headers
        self._keep_cookies(
            [line.partition(";")[0] for line in headers.getall("Set-Cookie", ()) if line.isascii()]
        )
        return _Reply(response.status, headers.get("Location", ""), headers.get("Date", ""), body)

    def _keep_cookies(self, pairs: list[str]) -> None:
        for pair in pairs:
            name, _, value = pair.strip().partition("=")
            self._cookies[name] = value

    def _request_headers(self) -> dict[str, str]:
        jar = "; ".join(
            f"{name}={value}" for name, value in self._cookies.items() if value.strip('"')
        )
        return self._headers | ({"Cookie": jar} if jar else {})


async def settled(answer: Answer | Awaitable[Answer]) -> Answer:
    """What a callback returned, whether it is a plain function or a coroutine."""
    return cast(Answer, await answer if inspect.isawaitable(answer) else answer)


def _diagnose(code: int, location: str) -> ConnectError:
    try:
        target = urlsplit(location)
    except ValueError:
        target = urlsplit("")
    if 300 <= code < 400:
        if target.path.startswith("/cdn-cgi/access/login"):
            return ConnectError(
                Cause.ACCESS_GATE, "Cloudflare Access wants a login; send a service token's headers"
            )
        if target.path.endswith("/login"):
            return ConnectError(
                Cause.LOGIN_REQUIRED,
                "the bunker wants a login; give a current cookie or a password",
            )
        return ConnectError(
            Cause.REDIRECTED,
            f"redirected to {target.hostname or ''}{target.path}, which is not followed",
        )
    if code in (401, 403):
        return ConnectError(
            Cause.ACCESS_GATE, f"an access gate answered HTTP {code}; check the access headers"
        )
    if code == 500:
        return ConnectError(
            Cause.BUNKER_ERROR,
            "the bunker answered HTTP 500; are HSM commands enabled on the device?",
        )
    return ConnectError(
        Cause.BAD_GATEWAY if code > 500 else Cause.NOT_A_BUNKER, f"the answer was HTTP {code}"
    )
