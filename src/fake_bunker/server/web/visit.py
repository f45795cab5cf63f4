"""One HTTP request as a page's handler sees it, and the responses that several of them give."""

import re
from dataclasses import dataclass

from aiohttp import web

from ..faults import Fault
from ..process import BunkerProcess
from ..sessions import Session


@dataclass
class Visit:
    """A handler may change the session, or replace it."""

    process: BunkerProcess
    request: web.BaseRequest
    session: Session
    struck: set[Fault]


def html(text: str) -> web.Response:
    """A page."""
    return web.Response(text=text, content_type="text/html")


def redirect(location: str) -> web.Response:
    """A 302. The location may come from the client, so it is cut down to what a header can hold."""
    return web.Response(status=302, headers={"Location": re.sub(r"[^ -~]", "", location)})


async def not_found(visit: Visit) -> web.Response:
    """A 404."""
    return web.Response(status=404, text="404: Not Found")
