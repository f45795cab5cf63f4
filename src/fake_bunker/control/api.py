"""The control API under /_fake/ as HTTP: JSON in, an endpoint, JSON out. Both fakes serve it."""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from inspect import Parameter, isawaitable, signature
from ipaddress import ip_address

import msgspec
from aiohttp import web

from ..coldcard import FakeColdcard
from .endpoints import endpoints_of

PREFIX = "/_fake"

_PAGE_FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
}
_OTHER_ORIGIN = "a page from another origin cannot use the control API"


async def handle(fake: FakeColdcard, request: web.BaseRequest, *, any_host: bool) -> web.Response:
    """Answer a request under /_fake/. `any_host` allows every host name, not only localhost."""
    name = request.path.removeprefix(PREFIX).strip("/")
    if problem := _foreign(request, is_page=not name, any_host=any_host):
        return _error(403, problem)
    if request.method == "GET" and name in _PAGE_FILES:
        file, content_type = _PAGE_FILES[name]
        text = files(__package__).joinpath(file).read_text("utf-8")
        return web.Response(text=text, content_type=content_type, headers=_PAGE_HEADERS)
    endpoints = endpoints_of(fake)
    endpoint = endpoints.get((request.method, name))
    if endpoint is None:
        known = ", ".join(f"{method} {PREFIX}/{path}" for method, path in endpoints)
        return _error(404, f"unknown request {request.method} {request.path}; there are: {known}")
    try:
        result = await _call(endpoint, fake, request)
    except (ValueError, RecursionError) as error:
        return _error(400, str(error))
    return web.json_response({} if result is None else result)


async def _call(
    endpoint: Callable[..., object], fake: FakeColdcard, request: web.BaseRequest
) -> object:
    shape = _arguments(endpoint)
    if request.method == "GET":
        given = msgspec.convert(dict(request.query), shape, strict=False)
    else:
        given = msgspec.convert(json.loads(await request.read() or b"{}"), shape)
    arguments = msgspec.structs.asdict(given)
    if "request" in signature(endpoint).parameters:
        arguments["request"] = request
    result = endpoint(fake, **arguments)
    if isawaitable(result):
        return await result
    return result


@cache
def _arguments(endpoint: Callable[..., object]) -> type[msgspec.Struct]:
    """The parameters that a caller gives, as a type that msgspec can check."""
    fields: list[tuple[str, type] | tuple[str, type, object]] = []
    _, *parameters = signature(endpoint).parameters.values()
    for each in parameters:
        if each.name == "request":
            continue
        if each.default is Parameter.empty:
            fields.append((each.name, each.annotation))
        else:
            fields.append((each.name, each.annotation, each.default))
    return msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True)


def _foreign(request: web.BaseRequest, *, is_page: bool, any_host: bool) -> str | None:
    """A browser names the page behind each request that can change something. Programs do not."""
    own_origin = f"http://{request.host}"
    if request.headers.get("Origin", own_origin) != own_origin:
        return _OTHER_ORIGIN
    if not is_page and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        return _OTHER_ORIGIN
    try:
        name = request.url.host or ""
        if not any_host and name.rpartition(".")[2] != "localhost":
            ip_address(name)
    except ValueError:  # a foreign page could have pointed its own name at this machine
        return "use the control API by IP address or as localhost"
    return None


def _error(status: int, text: str) -> web.Response:
    return web.json_response({"error": text}, status=status)
