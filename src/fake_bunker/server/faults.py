"""Named faults: what each does, where in an exchange it can strike, and how often it has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from .journal import Entry
from .signal import Signal

_MAX_ARMED = 1000
_MAX_SECONDS = 1e9
_USUAL_PAYMENT_SECONDS = 0.457
"""About what a small payment takes under `latency`; `seconds` is measured against it."""


class Point(StrEnum):
    """The moments of an exchange, in order. One named after an action comes just before it."""

    PAGE = "page"
    UPGRADE = "upgrade"
    UPLOAD = "upload"
    PREVIEW = "preview"
    SUBMIT = "submit"
    """Also a request to sign a message."""
    BEFORE_SIGN = "before_sign"
    """Credentials are on the device; the PSBT has not yet been taken from the slot."""
    AFTER_SIGN = "after_sign"
    BROADCAST = "broadcast"
    """The explorer has not yet been given the transaction."""
    AFTER_BROADCAST = "after_broadcast"
    DOWNLOAD = "download"


class Fault(StrEnum):
    """What `FakeBunker.inject` can arm."""

    LATENCY = "latency"
    DROP_BEFORE_SIGN = "drop_before_sign"
    DROP_AFTER_SIGN = "drop_after_sign"
    STALL = "stall"
    LOST_DOWNLOAD = "lost_download"
    GARBLED_FRAME = "garbled_frame"
    BAD_SIGNATURE = "bad_signature"
    FOREIGN_UPLOAD = "foreign_upload"
    FOREIGN_CREDENTIAL = "foreign_credential"
    FLAPPING_DEVICE = "flapping_device"
    POLL_CROSSES_PAYMENT = "poll_crosses_payment"
    REFUSED_BROADCAST = "refused_broadcast"
    LOST_BROADCAST = "lost_broadcast"
    EXPIRED_SESSION = "expired_session"
    BAD_GATEWAY = "bad_gateway"
    ACCESS_GATE = "access_gate"
    STRIPPED_UPGRADE = "stripped_upgrade"

    @property
    def description(self) -> str:
        """What it does, in a sentence."""
        return _TRAITS[self].description

    @property
    def points(self) -> tuple[Point, ...]:
        """Where it can strike. The first is the default."""
        return _TRAITS[self].points


class _Traits(NamedTuple):
    description: str
    points: tuple[Point, ...]
    lasting: bool = False
    on_demand: bool = False
    """It concerns only some of the requests that pass its point, and those ask for it."""


def _anywhere(default: Point) -> tuple[Point, ...]:
    left_out = (default, Point.BROADCAST, Point.AFTER_BROADCAST)
    return default, *(point for point in Point if point not in left_out)


_TRAITS = {
    Fault.LATENCY: _Traits(
        "The device takes its real time, so requests can overlap and do their real harm.",
        (Point.BEFORE_SIGN,),
        lasting=True,
        on_demand=True,
    ),
    Fault.DROP_BEFORE_SIGN: _Traits(
        "The connection breaks and the request is lost.",
        (Point.SUBMIT, Point.PAGE, Point.UPGRADE, Point.UPLOAD, Point.PREVIEW),
    ),
    Fault.DROP_AFTER_SIGN: _Traits(
        "The connection breaks and the device signs all the same.",
        (Point.AFTER_SIGN, Point.BEFORE_SIGN, Point.DOWNLOAD),
    ),
    Fault.STALL: _Traits(
        "Nothing happens for the given seconds, or until the fault is cleared.",
        _anywhere(Point.BEFORE_SIGN),
    ),
    Fault.LOST_DOWNLOAD: _Traits("The result is never sent.", (Point.DOWNLOAD,)),
    Fault.GARBLED_FRAME: _Traits(
        "The next reply is cut in half.",
        (Point.DOWNLOAD, Point.UPLOAD, Point.PREVIEW, Point.SUBMIT, Point.AFTER_SIGN),
    ),
    Fault.BAD_SIGNATURE: _Traits("The signature is well formed, and wrong.", (Point.BEFORE_SIGN,)),
    Fault.FOREIGN_UPLOAD: _Traits("Someone else's PSBT takes the slot.", _anywhere(Point.SUBMIT)),
    Fault.FOREIGN_CREDENTIAL: _Traits(
        "The first user's right credential appears in a slot.", _anywhere(Point.UPLOAD)
    ),
    Fault.FLAPPING_DEVICE: _Traits(
        "The device is unplugged and plugged in again.", _anywhere(Point.BEFORE_SIGN)
    ),
    Fault.POLL_CROSSES_PAYMENT: _Traits(
        "The bunker's own poll crosses the payment, which fails, and the device is dropped.",
        (Point.BEFORE_SIGN, Point.AFTER_SIGN),
        on_demand=True,
    ),
    Fault.REFUSED_BROADCAST: _Traits(
        "The device signs, and the explorer refuses the transaction.",
        (Point.BROADCAST,),
        on_demand=True,
    ),
    Fault.LOST_BROADCAST: _Traits(
        "The device signs, and the connection to the explorer breaks. No result is sent.",
        (Point.AFTER_BROADCAST, Point.BROADCAST),
        on_demand=True,
    ),
    Fault.EXPIRED_SESSION: _Traits(
        "Every cookie is void, and a socket at work closes.", _anywhere(Point.PAGE)
    ),
    Fault.BAD_GATEWAY: _Traits("A gateway answers HTTP 502.", (Point.PAGE, Point.UPGRADE)),
    Fault.ACCESS_GATE: _Traits(
        "Cloudflare Access redirects to its login.", (Point.PAGE, Point.UPGRADE), lasting=True
    ),
    Fault.STRIPPED_UPGRADE: _Traits(
        "A proxy strips the WebSocket upgrade, which gets HTTP 400.", (Point.UPGRADE,), lasting=True
    ),
}
DROPS = frozenset({Fault.DROP_BEFORE_SIGN, Fault.DROP_AFTER_SIGN})


@dataclass(eq=False)
class ArmedFault:
    """A fault that waits for its point."""

    name: Fault
    at: Point
    times: int | None
    """None: until it is cleared."""
    seconds: float | None
    _changes: Signal = field(repr=False)
    fired: int = 0
    cleared: bool = False

    @property
    def live(self) -> bool:
        """Whether it can still fire."""
        return not self.cleared and (self.times is None or self.fired < self.times)

    def clear(self) -> None:
        """Disarm it, and end a stall that is under way."""
        self.cleared = True
        self._changes.notify()

    async def stall(self) -> None:
        """Wait for its seconds, or until it is cleared."""
        await self._changes.until(lambda: self.cleared, self.seconds)

    def public(self) -> dict[str, Any]:
        """As the control API shows it."""
        return {
            "name": self.name,
            "at": self.at,
            "times": self.times,
            "fired": self.fired,
            "live": self.live,
        }


class Faults:
    """The faults that are armed. `cause` carries out those that act on more than one connection."""

    def __init__(self, changes: Signal, cause: Callable[[Fault], None]) -> None:
        self.armed: list[ArmedFault] = []
        self._changes = changes
        self._cause = cause

    def arm(
        self, name: str, at: str | None, times: int | None, seconds: float | None
    ) -> ArmedFault:
        """Raises ValueError, which says what would be right."""
        if name not in _TRAITS:
            raise ValueError(f"unknown fault {name!r}; the faults are {', '.join(Fault)}")
        fault = Fault(name)
        if at is not None and at not in fault.points:
            raise ValueError(f"{fault} cannot strike at {at!r}, only at {', '.join(fault.points)}")
        if times is not None and times < 1:
            raise ValueError("times must be at least 1")
        takes_seconds = fault in (Fault.STALL, Fault.LATENCY)
        if seconds is not None and not (takes_seconds and 0 <= seconds <= _MAX_SECONDS):
            raise ValueError("seconds is for stall and latency, and cannot be negative")
        if times is None and not _TRAITS[fault].lasting:
            times = 1
        armed = ArmedFault(fault, Point(at or fault.points[0]), times, seconds, self._changes)
        self.armed = [*self.armed[1 - _MAX_ARMED :], armed]
        return armed

    def clear(self) -> None:
        """Disarm them all."""
        for armed in self.armed:
            armed.clear()

    async def strike(self, point: Point, note: Callable[[str], Entry]) -> set[Fault]:
        """Fire what is armed here. The caller carries out those that concern its connection."""
        struck: set[Fault] = set()
        for armed in self.armed:
            if armed.at is point and armed.live and not _TRAITS[armed.name].on_demand:
                armed.fired += 1
                struck.add(armed.name)
                note(f"{armed.name} at {point}")
                self._cause(armed.name)
                if armed.name is Fault.STALL:
                    await armed.stall()
        return struck

    def take(self, fault: Fault, point: Point = Point.BEFORE_SIGN) -> bool:
        """Fire one fault, if it is armed here. The caller carries it out."""
        for armed in self.armed:
            if armed.name is fault and armed.at is point and armed.live:
                armed.fired += 1
                return True
        return False

    @property
    def time_scale(self) -> float:
        """What the real stack's delays are multiplied by: 0 unless `latency` is armed."""
        for armed in self.armed:
            if armed.name is Fault.LATENCY and armed.live:
                if armed.seconds is None:
                    return 1
                return armed.seconds / _USUAL_PAYMENT_SECONDS
        return 0
