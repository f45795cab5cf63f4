"""The login wall, and the pages by which a browser gets past it."""

from urllib.parse import parse_qs, urlencode, urlsplit

from aiohttp import web

from ..sessions import IDLE_SECONDS, LOGIN_SECONDS, Session
from . import pages
from .visit import Visit, html, not_found, redirect


def admit(visit: Visit, *, public: bool) -> bool:
    """Whether the visit may go on to its page. Only the mode `login` turns anyone away."""
    sessions = visit.process.sessions
    environment = visit.process.environment
    if environment.settings.mode != "login":
        if visit.session.empty:
            sessions.log_in(visit.session)
        return True
    if public:
        return True
    if not sessions.is_recent(visit.session.active, IDLE_SECONDS):
        return False
    visit.session.active = environment.clock.monotonic()
    visit.session.visits += 1
    return True


async def turn_away(visit: Visit) -> web.Response:
    """Send the browser to the form, which leads back to the page that it wanted."""
    visit.session = Session()
    wanted = visit.request.path.removeprefix("/")
    if wanted in ("", "logout"):
        return redirect("/login")
    return redirect("/login?" + urlencode({"u": wanted}, safe="/"))


async def show_form(visit: Visit) -> web.Response:
    """The form comes with a session, without which it cannot be sent."""
    session = visit.session
    if session.token:
        return redirect("/")
    page = pages.login_page(failed=session.login_failed)
    session.login_failed = False
    session.visits += 1
    return html(page)


async def show_captcha(visit: Visit) -> web.Response:
    """The image of the session's captcha."""
    if visit.session.created is None:
        return await not_found(visit)
    answer = visit.process.sessions.captcha_for(visit.session)
    return web.Response(text=pages.captcha(answer), content_type="image/svg+xml")


async def log_in(visit: Visit) -> web.Response:
    """Lead to the page that was wanted, or back to the form."""
    referer = visit.request.headers.get("Referer", "")
    form = await visit.request.post()
    if not visit.process.sessions.is_recent(visit.session.created, LOGIN_SECONDS):
        visit.session = Session()
    elif _try_answers(visit, str(form.get("captcha", "")), form.get("password")):
        visit.process.sessions.log_in(visit.session)
        wanted = parse_qs(urlsplit(referer).query).get("u", ["/"])
        return redirect(wanted[0])
    return redirect(referer or "/login")


async def log_out(visit: Visit) -> web.Response:
    """End the session."""
    visit.session = Session()
    return html(pages.logout_page())


async def trap(visit: Visit) -> web.Response:
    """A session that looks for an admin page can never log in."""
    visit.session.trapped = True
    visit.session.visits += 1
    return redirect("/login")


def _try_answers(visit: Visit, captcha: str, password: object) -> bool:
    """A try with both fields filled in uses the captcha up."""
    session = visit.session
    if session.trapped or not (captcha and password):
        return False
    right_answers = (session.captcha, visit.process.saved.values["master_pw"])
    session.captcha = None
    session.login_failed = (captcha.lower(), password) != right_answers
    return not session.login_failed
