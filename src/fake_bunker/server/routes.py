"""CKBunker's HTTP side: the login wall, the pages, and the way in to the socket."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from email.utils import formatdate
from urllib.parse import parse_qs, urlencode, urlsplit

from aiohttp import web

from . import pages
from .errors import Complaint
from .faults import DROPS, Fault, Point
from .process import Process
from .sessions import COOKIE, IDLE_SECONDS, LOGIN_SECONDS, Session
from .socket import serve_socket

_TITLES = {
    "/": "Sign",
    "/tools": "Tools",
    "/setup": "Coldcard set-up",
    "/bunker": "Bunker set-up",
    "/help": "Help",
}
_ACCESS_LOGIN = "https://gate.invalid/cdn-cgi/access/login/bunker"


@dataclass
class Visit:
    process: Process
    request: web.Request
    session: Session
    struck: set[Fault]


Handler = Callable[[Visit], Awaitable[web.StreamResponse]]


async def handle(process: Process, request: web.Request) -> web.StreamResponse:
    host, is_socket = process.host, request.path.startswith("/websocket/")
    struck: set[Fault] = set()
    if not process.exited:
        host.journal.note(
            "http", f"{request.method} {'/websocket/(hidden)' if is_socket else request.path}"
        )
        point = Point.UPGRADE if is_socket else Point.PAGE
        struck = await host.faults.strike(point, lambda text: host.journal.note("fault", text))
    if process.exited or struck & DROPS:
        if request.transport:
            request.transport.abort()
        return web.Response()
    if Fault.BAD_GATEWAY in struck:
        return web.Response(status=502, text="502 Bad Gateway")
    if Fault.ACCESS_GATE in struck:
        return _redirect(_ACCESS_LOGIN)

    arrived = process.sessions.read(request.cookies.get(COOKIE, ""))
    visit = Visit(process, request, dict(arrived), struck)
    handler, is_public = _route(request.method, request.path)
    wall = _turn_away(visit, is_public)
    response = await handler(visit) if wall is None else wall
    if not response.prepared:
        response.headers.update(
            {"Server": "nginx/1.14.1", "Date": formatdate(host.clock.time(), usegmt=True)}
        )
        if not visit.session and arrived:
            response.del_cookie(COOKIE)
        elif visit.session != arrived or (
            visit.session and not is_public and host.settings.mode == "login"
        ):
            response.set_cookie(COOKIE, process.sessions.write(visit.session), httponly=True)
    return response


def _route(method: str, path: str) -> tuple[Handler, bool]:
    """The handler, and whether it is outside the login wall."""
    if (method, path) == ("POST", "/login"):
        return _log_in, True
    for pattern, handler, is_public in _ROUTES:
        if pattern.fullmatch(path):
            return (handler, is_public) if method in ("GET", "HEAD") else (_wrong_method, False)
    return _not_found, False


def _turn_away(visit: Visit, is_public: bool) -> web.Response | None:
    session, sessions = visit.session, visit.process.sessions
    if visit.process.host.settings.mode != "login":
        if not session:
            sessions.log_in(session)
    elif not is_public:
        if sessions.older_than(session, "active", IDLE_SECONDS):
            session.clear()
            wanted = visit.request.path[1:]
            return _redirect(
                "/login"
                if wanted in ("", "logout")
                else "/login?" + urlencode({"u": wanted}, safe="/")
            )
        session["active"] = visit.process.host.clock.monotonic()
    return None


async def _app_page(visit: Visit) -> web.Response:
    path = visit.request.path
    if path in ("/setup", "/bunker"):  # the only pages that ask the device
        try:
            visit.process.link.refresh()
        except Complaint:
            return web.Response(status=500, text="500 Internal Server Error")
    status = None if path == "/help" else visit.process.desk.public()
    return _html(pages.app_page(_TITLES[path], visit.session["token"], status))


async def _socket(visit: Visit) -> web.StreamResponse:
    request = visit.request
    if request.path != f"/websocket/{visit.session['token']}" or "created" not in visit.session:
        return web.Response(status=403, text="403: Forbidden")
    socket = web.WebSocketResponse(timeout=1)
    if Fault.STRIPPED_UPGRADE in visit.struck or not socket.can_prepare(request):
        return web.Response(status=400, text="No WebSocket UPGRADE hdr: None")
    await socket.prepare(request)
    await serve_socket(visit.process, request, socket)
    return socket


async def _login_page(visit: Visit) -> web.Response:
    if "token" in visit.session:
        return _redirect("/")
    visit.session["visits"] = visit.session.get("visits", 0) + 1
    return _html(pages.LOGIN)


async def _log_in(visit: Visit) -> web.Response:
    session, sessions, referer = (
        visit.session,
        visit.process.sessions,
        visit.request.headers.get("Referer", ""),
    )
    form = await visit.request.post()
    captcha, password = str(form.get("captcha", "")).lower(), form.get("password")
    if sessions.older_than(session, "created", LOGIN_SECONDS):
        session.clear()
    elif captcha and password and "trapped" not in session:
        answer = session.pop("captcha", None)
        if (captcha, password) == (answer, visit.process.stored.values["master_pw"]):
            sessions.log_in(session)
            return _redirect(parse_qs(urlsplit(referer).query).get("u", ["/"])[0])
    return _redirect(referer or "/login")


async def _captcha(visit: Visit) -> web.Response:
    if "created" not in visit.session:
        return await _not_found(visit)
    image = pages.captcha(visit.process.sessions.captcha_for(visit.session))
    return web.Response(text=image, content_type="image/svg+xml")


async def _log_out(visit: Visit) -> web.Response:
    visit.session.clear()
    return _html(pages.LOGOUT)


async def _trap(visit: Visit) -> web.Response:
    """A session that looks for an admin page can never log in."""
    visit.session["trapped"] = visit.session.get("trapped", 0) + 1
    return _redirect("/login")


async def _static(visit: Visit) -> web.Response:
    return web.Response(status=404, text="fake-bunker does not model CKBunker's static files")


async def _not_found(visit: Visit) -> web.Response:
    return web.Response(status=404, text="404: Not Found")


async def _wrong_method(visit: Visit) -> web.Response:
    return web.Response(status=405, text="405: Method Not Allowed", headers={"Allow": "GET,HEAD"})


def _html(text: str) -> web.Response:
    return web.Response(text=text, content_type="text/html")


def _redirect(location: str) -> web.Response:
    return web.Response(status=302, headers={"Location": re.sub(r"[^ -~]", "", location)})


_ROUTES: list[tuple[re.Pattern[str], Handler, bool]] = [
    (re.compile("|".join(_TITLES)), _app_page, False),
    (re.compile("/websocket/[^/]+"), _socket, False),
    (re.compile("/logout"), _log_out, False),
    (re.compile("/login"), _login_page, True),
    (re.compile("/captcha"), _captcha, True),
    (re.compile(r"/admin|(/[^/]+){1,2}\.php"), _trap, True),
    (re.compile(r"/(favicon\.ico|robots\.txt|humans\.txt)"), _not_found, True),
    (re.compile("/static/.*"), _static, False),
]
