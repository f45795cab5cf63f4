"""The control API under /_fake/: JSON in, a FakeBunker method, JSON out."""

import json
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.resources import files
from inspect import Parameter, signature
from ipaddress import ip_address
from typing import Any, Literal

import msgspec
from aiohttp import web

from ..builders.psbts import Flaw, Payment
from ..bunker import FakeBunker

PREFIX = "/_fake"
EVENTS = (
    "advance", "local_code", "approve", "refuse", "eject_sd", "insert_sd",
    "unplug", "plug", "reboot", "restart_bunker", "hsm_commands",
)  # fmt: skip


def _reset(
    bunker: FakeBunker, device: dict[str, Any] | None = None, bunker_: dict[str, Any] | None = None
) -> None:
    bunker.reset(device, *([bunker_] if bunker_ else []))


def _journal(bunker: FakeBunker, after: int = 0) -> object:
    return [entry._asdict() for entry in bunker.journal.entries if entry.number > after]


def _audit(bunker: FakeBunker) -> object:
    return [{"path": entry.path, "text": entry.text} for entry in bunker.device.audit_log]


def _psbt(
    bunker: FakeBunker,
    sats: int = 9_000,
    to: str | None = None,
    inputs: int = 1,
    wallet: str = "p2wpkh",
    version: Literal[0, 2] = 0,
    flaw: Flaw | None = None,
) -> object:
    raw = bunker.psbt(
        [Payment(sats, to)] if to else sats, inputs, wallet=wallet, version=version, flaw=flaw
    )
    return {"psbt": b64encode(raw).decode(), "size": len(raw), "sha256": sha256(raw).hexdigest()}


def _totp(bunker: FakeBunker, user: str = "alice") -> object:
    return {"user": user, "code": bunker.code(user), "step": bunker.totp_step}


def _inject(
    bunker: FakeBunker,
    name: str,
    at: str | None = None,
    times: int | None = None,
    seconds: float | None = None,
) -> object:
    return bunker.inject(name, at=at, times=times, seconds=seconds).public()


def _faults(bunker: FakeBunker) -> object:
    return [armed.public() for armed in bunker.faults.armed]


def _clear_faults(bunker: FakeBunker) -> None:
    bunker.faults.clear()


_ENDPOINTS: dict[tuple[str, str], Callable[..., object]] = {
    ("POST", "reset"): _reset,
    ("GET", "state"): FakeBunker.state,
    ("GET", "journal"): _journal,
    ("GET", "audit"): _audit,
    ("GET", "psbt"): _psbt,
    ("GET", "totp"): _totp,
    ("GET", "faults"): _faults,
    ("POST", "faults"): _inject,
    ("DELETE", "faults"): _clear_faults,
    **{("POST", f"events/{name}"): getattr(FakeBunker, name) for name in EVENTS},
}


async def handle(bunker: FakeBunker, request: web.Request, *, any_host: bool) -> web.Response:
    if problem := _foreign(request, any_host):
        return _error(403, problem)
    name = request.path.removeprefix(PREFIX).strip("/")
    if (request.method, name) == ("GET", ""):
        page = files(__package__).joinpath("page.html").read_text("utf-8")
        return web.Response(
            text=page, content_type="text/html", headers={"X-Frame-Options": "DENY"}
        )
    if (endpoint := _ENDPOINTS.get((request.method, name))) is None:
        known = ", ".join(f"{method} {PREFIX}/{path}" for method, path in _ENDPOINTS)
        return _error(404, f"unknown request {request.method} {request.path}; there are: {known}")
    if name.startswith("events/") or name == "state":
        if not hasattr(bunker, endpoint.__name__):
            return _error(404, f"{name} needs a bunker")
        endpoint = getattr(type(bunker), endpoint.__name__)
    elif (
        name != "reset"
        and name not in ("audit", "psbt", "totp")
        and not isinstance(bunker, FakeBunker)
    ):
        return _error(404, f"{name} needs a bunker")
    from_query = request.method == "GET"
    try:
        given = dict(request.query) if from_query else json.loads(await request.read() or b"{}")
        arguments = msgspec.convert(given, _arguments(endpoint), strict=not from_query)
        result = endpoint(bunker, *msgspec.structs.astuple(arguments))
    except (ValueError, RecursionError) as error:
        return _error(400, str(error))
    return web.json_response({} if result is None else result)


@cache
def _arguments(endpoint: Callable[..., object]) -> type[msgspec.Struct]:
    """A function's parameters after the bunker, as a type that msgspec can check."""
    fields = [
        (
            each.name.rstrip("_"),
            each.annotation,
            msgspec.NODEFAULT if each.default is Parameter.empty else each.default,
        )
        for each in list(signature(endpoint).parameters.values())[1:]
    ]
    return msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True)


def _foreign(request: web.Request, any_host: bool) -> str | None:
    """Browsers name the page behind every request that can change something; other programs name none."""
    if request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
        return "a page from another origin cannot use the control API"
    if (
        request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        and request.path.strip("/") != "_fake"
    ):
        return "a page from another origin cannot use the control API"
    try:
        name = request.url.host or ""
        if not any_host and name.rpartition(".")[2] != "localhost":
            ip_address(name)
    except ValueError:  # a foreign page could have pointed its own name at this machine
        return "use the control API by IP address or as localhost"
    return None


def _error(status: int, text: str) -> web.Response:
    return web.json_response({"error": text}, status=status)
