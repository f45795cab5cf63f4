"""The wire: requests as text, and pages and frames as typed events. No I/O."""

import html
import json
import re
from base64 import b64encode
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec

from ..errors import Cause, ConnectError
from .status import Status

PING = '{"_ping":1}'


def request(action: str, *args: object) -> str:
    return json.dumps({"action": action, "args": args}, separators=(",", ":"))


def upload(psbt: bytes) -> str:
    return request("upload_psbt", len(psbt), sha256(psbt).hexdigest(), b64encode(psbt).decode())


def submit(psbt: bytes, *, finalize: bool = False, broadcast: bool = False) -> str:
    return request("submit_psbt", sha256(psbt).hexdigest(), broadcast, finalize, True)


def offer(slot: int, user: str, step: int, guess: str) -> list[str]:
    return [request("auth_set_name", slot, user), request("auth_offer_guess", slot, step, guess)]


def blank(slot: int) -> str:
    return request("auth_offer_guess", slot, 0, "")


@dataclass(frozen=True)
class Pong:
    pass


@dataclass(frozen=True)
class Pushed:
    status: Status


@dataclass(frozen=True)
class Success:
    text: str


@dataclass(frozen=True)
class Refusal:
    """The device's reason, which arrives unescaped."""

    reason: str


@dataclass(frozen=True)
class Failure:
    text: str


@dataclass(frozen=True)
class Download:
    data: str = field(repr=False)


@dataclass(frozen=True)
class MessageSigned:
    signature: str
    address: str


@dataclass(frozen=True)
class Unrelated:
    pass


@dataclass(frozen=True)
class Garbled:
    pass


Event = Pong | Pushed | Success | Refusal | Failure | Download | MessageSigned | Unrelated | Garbled

_REFUSAL = "Rejected by Coldcard.<br><br>"


def parse_frame(data: str | bytes) -> Event:
    try:
        match json.loads(data):
            case {"_pong": _}:
                return Pong()
            case {"vue_app_cb": {"update_status": status}}:
                return Pushed(msgspec.convert(status, Status))
            case {"selector": ".js-api-success", "html": str(text)}:
                return Success(text)
            case {"selector": ".js-api-fail", "html": str(text)}:
                # Any other error is escaped, so no text that a user chose can pass for this prefix.
                return (
                    Refusal(text[len(_REFUSAL) :])
                    if text.startswith(_REFUSAL)
                    else Failure(html.unescape(text))
                )
            case {"local_download": {"data": str(content)}}:
                return Download(content)
            case {"vue_app_cb": {"msg_signing_result": str(text)}} if "\n" in text:
                return MessageSigned(*text.split("\n", 1))
            case dict():
                return Unrelated()
    except (ValueError, RecursionError):
        pass
    return Garbled()


@dataclass(frozen=True)
class Page:
    token: str = field(repr=False)
    status: Status
    raw_status: dict[str, Any] = field(repr=False)


def parse_page(text: str, clock_skew: float | None = None) -> Page:
    """Raises ConnectError."""
    token = re.search(r'window\.WEBSOCKET_URL = "[^"\n]{0,200}/websocket/([A-Za-z0-9_-]+)"', text)
    lines = re.findall(r"^[^\"\n]{0,200}?STATUS: (\{.*\}),", text, re.MULTILINE)
    try:
        if token and lines:
            raw = json.loads(
                lines[-1]
            )  # the script comes after the policy's notes, which are free text
            return Page(token[1], msgspec.convert(raw | {"clock_skew": clock_skew}, Status), raw)
    except (ValueError, RecursionError):
        pass
    raise ConnectError(
        Cause.NOT_A_BUNKER, "the page has no socket address and status that CKBunker would send"
    )
