"""The wire: requests as text, and pages and frames as typed events. No I/O."""

import html
import json
import re
from base64 import b64encode
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec

from ..causes import Cause
from ..errors import ConnectError
from .status import Status

PING = '{"_ping":1}'

_REFUSAL = "Rejected by Coldcard.<br><br>"
_TOKEN = re.compile(r'window\.WEBSOCKET_URL = "[^"\n]{0,200}/websocket/([A-Za-z0-9_-]+)"')
_STATUS = re.compile(r"STATUS: (\{.*\}),")
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def request(action: str, *args: object) -> str:
    """The frame for any action."""
    return _to_json({"action": action, "args": args})


def upload(psbt: bytes) -> str:
    """Put a PSBT into the bunker's one slot."""
    return request("upload_psbt", len(psbt), sha256(psbt).hexdigest(), b64encode(psbt).decode())


def submit(psbt: bytes, *, finalize: bool = False, broadcast: bool = False) -> str:
    """Ask for the uploaded PSBT to be signed and sent back."""
    return request("submit_psbt", sha256(psbt).hexdigest(), broadcast, finalize, True)


def offer(slot: int, user: str, step: int, guess: str) -> list[str]:
    """Leave a user's code or password in a slot, for the next PSBT."""
    return [request("auth_set_name", slot, user), request("auth_offer_guess", slot, step, guess)]


def blank(slot: int) -> str:
    """Take whatever code or password is in a slot out of it."""
    return request("auth_offer_guess", slot, 0, "")


@dataclass(frozen=True)
class Pong:
    """The bunker has handled every frame before our ping."""


@dataclass(frozen=True)
class Pushed:
    """The status, which every socket is sent when it changes."""

    status: Status


@dataclass(frozen=True)
class Success:
    """The PSBT was signed. The download follows."""

    text: str


@dataclass(frozen=True)
class Refusal:
    """The device's reason, which arrives unescaped."""

    reason: str


@dataclass(frozen=True)
class Failure:
    """Any error but a refusal by the policy."""

    text: str
    before_download: bool = False
    """It came so soon that the bunker cannot have asked the device for a result yet."""


@dataclass(frozen=True)
class Download:
    """The signed PSBT in base64, or the final transaction in hex."""

    data: str = field(repr=False)


@dataclass(frozen=True)
class MessageSigned:
    """A message's signature in base64, and the address that made it."""

    signature: str
    address: str


@dataclass(frozen=True)
class Unrelated:
    """A frame meant for one of the bunker's other pages."""


@dataclass(frozen=True)
class Garbled:
    """A frame that CKBunker would not send."""


Event = Pong | Pushed | Success | Refusal | Failure | Download | MessageSigned | Unrelated | Garbled


class _PageUpdate(msgspec.Struct):
    update_status: Status | None = None
    msg_signing_result: str = ""


class _Frame(msgspec.Struct):
    """The keys that matter to us, of any frame."""

    pong: int | None = msgspec.field(default=None, name="_pong")
    vue_app_cb: _PageUpdate | None = None
    selector: str = ""
    html: str = ""
    local_download: Download | None = None


_decode_frame = msgspec.json.Decoder(_Frame).decode


def parse_frame(data: str | bytes) -> Event:
    """The event that a frame from the bunker stands for. It never raises."""
    try:
        frame = _decode_frame(data)
    except (ValueError, RecursionError):
        return Garbled()
    if frame.pong is not None:
        return Pong()
    if update := frame.vue_app_cb:
        if update.update_status:
            return Pushed(update.update_status)
        if "\n" in update.msg_signing_result:
            return MessageSigned(*update.msg_signing_result.split("\n", 1))
    if frame.selector == ".js-api-success":
        return Success(frame.html)
    if frame.selector == ".js-api-fail":
        # Other errors are escaped, so no text that a user chose can pass for this prefix.
        if frame.html.startswith(_REFUSAL):
            return Refusal(frame.html.removeprefix(_REFUSAL))
        return Failure(html.unescape(frame.html))
    return frame.local_download or Unrelated()


@dataclass(frozen=True)
class Page:
    """What a page says: the token for the WebSocket's address, and the status."""

    token: str = field(repr=False)
    status: Status
    raw_status: dict[str, Any] = field(repr=False)


def parse_page(text: str, clock_skew: float | None = None) -> Page:
    """Read one of the bunker's pages. Raises ConnectError if it is not one."""
    token = _TOKEN.search(text)
    try:
        if token:
            raw = json.loads(_status_json(text))
            status = msgspec.convert(raw | {"clock_skew": clock_skew}, Status)
            return Page(token[1], status, raw)
    except (ValueError, RecursionError):
        pass
    raise ConnectError(
        Cause.NOT_A_BUNKER, "the page has no socket address and status that CKBunker would send"
    )


def _status_json(text: str) -> str:
    """A policy's notes can imitate it, but they stand before the script or inside a string."""
    for found in reversed(list(_STATUS.finditer(text))):
        line_start = text.rfind("\n", 0, found.start()) + 1
        if '"' not in text[line_start : found.start()]:
            return found[1]
    return ""
