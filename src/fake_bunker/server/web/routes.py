"""CKBunker's HTTP side: the table of routes, the pages, and the way in to the socket."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from copy import copy
from functools import partial
from typing import NamedTuple
from wsgiref.handlers import format_date_time

from aiohttp import web

from ..errors import ActionError
from ..faults import DROPS, Fault, Point
from ..observers.requests import Reach, Request
from ..process import BunkerProcess
from ..sessions import COOKIE, Session
from ..socket import SocketServer
from . import login, pages
from .visit import Visit, html, not_found, redirect

_SOCKET_PREFIX = "/websocket/"
_ACCESS_LOGIN = "https://gate.invalid/cdn-cgi/access/login/bunker"
_READING = ("GET", "HEAD")


class _Route(NamedTuple):
    path: re.Pattern[str]
    handler: Callable[[Visit], Awaitable[web.StreamResponse]]
    public: bool = False
    """Whether it is outside the login wall."""
    methods: tuple[str, ...] = _READING
    asks_device: bool = False


async def handle(process: BunkerProcess, request: web.BaseRequest) -> web.StreamResponse:
    """Answer a request for anything but the control API."""
    if process.exited:
        return _break_connection(request)
    environment = process.environment
    point = Point.PAGE
    shown_path = request.path
    if request.path.startswith(_SOCKET_PREFIX):
        point = Point.UPGRADE
        shown_path = f"{_SOCKET_PREFIX}(hidden)"
    entry = environment.journal.note("http", f"{request.method} {shown_path}")
    struck = await environment.faults.strike(point, partial(environment.journal.note, "fault"))
    if struck & DROPS:
        return _break_connection(request)
    if Fault.BAD_GATEWAY in struck:
        return web.Response(status=502, text="502 Bad Gateway")
    if Fault.ACCESS_GATE in struck:
        return redirect(_ACCESS_LOGIN)
    session = process.sessions.read(request.cookies.get(COOKIE, ""))
    visit = Visit(process, request, session, struck)
    route = _find_route(request.method, request.path)
    if not route.asks_device:
        return await _serve(visit, route)
    page_load = Request(entry, Reach.DEVICE, asyncio.get_running_loop().time())
    environment.hazards.arrived(page_load)
    try:
        return await _serve(visit, route)
    finally:
        environment.hazards.ended(page_load)


async def _serve(visit: Visit, route: _Route) -> web.StreamResponse:
    await visit.process.link.unblocked()
    if visit.process.exited:
        return _break_connection(visit.request)
    arrived = copy(visit.session)
    if login.admit(visit, public=route.public):
        response = await route.handler(visit)
    else:
        response = await login.turn_away(visit)
    if not response.prepared:
        _add_headers(visit, arrived, response)
    return response


def _find_route(method: str, path: str) -> _Route:
    found = _NO_SUCH_PAGE
    for route in _ROUTES:
        if route.path.fullmatch(path):
            if method in route.methods:
                return route
            found = _NO_SUCH_METHOD
    return found


def _add_headers(visit: Visit, arrived: Session, response: web.StreamResponse) -> None:
    response.headers["Server"] = "nginx/1.14.1"
    response.headers["Date"] = format_date_time(visit.process.environment.clock.time())
    if visit.session == arrived:
        return
    if visit.session.empty:
        response.del_cookie(COOKIE)
    else:
        cookie = visit.process.sessions.write(visit.session)
        response.headers["Set-Cookie"] = f"{COOKIE}={cookie}; HttpOnly; Path=/"


def _break_connection(request: web.BaseRequest) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()


async def _stored_page(title: str, visit: Visit) -> web.Response:
    """A page that shows what the server last heard from the device."""
    return html(pages.app_page(title, visit.session.token, visit.process.status.public()))


async def _fresh_page(title: str, visit: Visit) -> web.Response:
    """A page that asks the device first, and so can cross someone's transfer."""
    try:
        await visit.process.poller.read_status()
    except ActionError:
        return web.Response(status=500, text="500 Internal Server Error")
    return await _stored_page(title, visit)


async def _help_page(visit: Visit) -> web.Response:
    return html(pages.app_page("Help", visit.session.token, None))


async def _socket(visit: Visit) -> web.StreamResponse:
    request = visit.request
    session = visit.session
    if session.created is None or request.path != f"{_SOCKET_PREFIX}{session.token}":
        return web.Response(status=403, text="403: Forbidden")
    # A ping or a close is answered in its turn, as in CKBunker, and not when it is received.
    socket = web.WebSocketResponse(timeout=1, autoclose=False, autoping=False)
    if Fault.STRIPPED_UPGRADE in visit.struck or not socket.can_prepare(request):
        return web.Response(status=400, text="No WebSocket UPGRADE hdr: None")
    if request.transport is None:  # aiohttp 3.11 fails an assertion instead
        raise ConnectionResetError("the client left before the upgrade")
    await socket.prepare(request)
    if request.transport:
        await SocketServer(visit.process, socket, request.transport).serve()
    return socket


async def _static_file(visit: Visit) -> web.Response:
    return web.Response(status=404, text="fake-bunker does not model CKBunker's static files")


async def _wrong_method(visit: Visit) -> web.Response:
    return web.Response(status=405, text="405: Method Not Allowed", headers={"Allow": "GET,HEAD"})


_ROUTES = [
    _Route(re.compile("/"), partial(_stored_page, "Sign")),
    _Route(re.compile(f"{_SOCKET_PREFIX}[^/]+"), _socket),
    _Route(re.compile("/setup"), partial(_fresh_page, "Coldcard set-up"), asks_device=True),
    _Route(re.compile("/bunker"), partial(_fresh_page, "Bunker set-up"), asks_device=True),
    _Route(re.compile("/tools"), partial(_stored_page, "Tools")),
    _Route(re.compile("/help"), _help_page),
    _Route(re.compile("/logout"), login.log_out),
    _Route(re.compile("/login"), login.show_form, public=True),
    _Route(re.compile("/login"), login.log_in, public=True, methods=("POST",)),
    _Route(re.compile("/captcha"), login.show_captcha, public=True),
    _Route(re.compile(r"/admin|(/[^/]+){1,2}\.php"), login.trap, public=True),
    _Route(re.compile(r"/(favicon\.ico|robots\.txt|humans\.txt)"), not_found, public=True),
    _Route(re.compile("/static/.*"), _static_file),
]
_NO_SUCH_PAGE = _Route(re.compile(".*"), not_found)
_NO_SUCH_METHOD = _Route(re.compile(".*"), _wrong_method)
