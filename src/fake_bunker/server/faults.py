"""Named faults: where in an exchange each can strike, and how often it has."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .signal import Signal

_MAX_ARMED = 1000


class Point(StrEnum):
    """In the order of an exchange. The three named after an action come just before it is handled."""

    PAGE = "page"
    UPGRADE = "upgrade"
    UPLOAD = "upload"
    PREVIEW = "preview"
    SUBMIT = "submit"
    """Also a request to sign a message."""
    BEFORE_SIGN = "before_sign"
    """Credentials are on the device; the PSBT has not yet been taken from the slot."""
    AFTER_SIGN = "after_sign"
    DOWNLOAD = "download"


class Fault(StrEnum):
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
    EXPIRED_SESSION = "expired_session"
    BAD_GATEWAY = "bad_gateway"
    ACCESS_GATE = "access_gate"
    STRIPPED_UPGRADE = "stripped_upgrade"


def _anywhere(default: Point) -> tuple[Point, ...]:
    return default, *(point for point in Point if point is not default)


POINTS: dict[Fault, tuple[Point, ...]] = {  # the first is the default
    Fault.LATENCY: (Point.BEFORE_SIGN,),
    Fault.DROP_BEFORE_SIGN: (Point.SUBMIT, Point.PAGE, Point.UPGRADE, Point.UPLOAD, Point.PREVIEW),
    Fault.DROP_AFTER_SIGN: (Point.AFTER_SIGN, Point.BEFORE_SIGN, Point.DOWNLOAD),
    Fault.STALL: _anywhere(Point.BEFORE_SIGN),
    Fault.LOST_DOWNLOAD: (Point.DOWNLOAD,),
    Fault.GARBLED_FRAME: (
        Point.DOWNLOAD,
        Point.UPLOAD,
        Point.PREVIEW,
        Point.SUBMIT,
        Point.AFTER_SIGN,
    ),
    Fault.BAD_SIGNATURE: (Point.BEFORE_SIGN,),
    Fault.FOREIGN_UPLOAD: _anywhere(Point.SUBMIT),
    Fault.FOREIGN_CREDENTIAL: _anywhere(Point.UPLOAD),
    Fault.FLAPPING_DEVICE: _anywhere(Point.BEFORE_SIGN),
    Fault.EXPIRED_SESSION: _anywhere(Point.PAGE),
    Fault.BAD_GATEWAY: (Point.PAGE, Point.UPGRADE),
    Fault.ACCESS_GATE: (Point.PAGE, Point.UPGRADE),
    Fault.STRIPPED_UPGRADE: (Point.UPGRADE,),
}
_LASTING = frozenset({Fault.LATENCY, Fault.ACCESS_GATE, Fault.STRIPPED_UPGRADE})
DROPS = frozenset({Fault.DROP_BEFORE_SIGN, Fault.DROP_AFTER_SIGN})


@dataclass(eq=False)
class ArmedFault:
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
        return not self.cleared and (self.times is None or self.fired < self.times)

    def clear(self) -> None:
        """Disarm it, and end a stall that is under way."""
        self.cleared = True
        self._changes.notify()

    def public(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "at": self.at,
            "times": self.times,
            "fired": self.fired,
            "live": self.live,
        }


class Faults:
    def __init__(self, changes: Signal, cause: Callable[[Fault], None]) -> None:
        self.armed: list[ArmedFault] = []
        self._changes, self._cause = changes, cause

    def arm(
        self, name: str, at: str | None, times: int | None, seconds: float | None
    ) -> ArmedFault:
        if name not in POINTS:
            raise ValueError(f"unknown fault {name!r}; the faults are {', '.join(Fault)}")
        fault = Fault(name)
        if at is not None and at not in POINTS[fault]:
            raise ValueError(f"{fault} cannot strike at {at!r}, only at {', '.join(POINTS[fault])}")
        if times is not None and times < 1:
            raise ValueError("times must be at least 1")
        if seconds is not None and not (
            fault in (Fault.STALL, Fault.LATENCY) and 0 <= seconds <= 1e9
        ):
            raise ValueError("seconds is for stall and latency, and cannot be negative")
        times = times or (None if fault in _LASTING else 1)
        armed = ArmedFault(fault, Point(at or POINTS[fault][0]), times, seconds, self._changes)
        self.armed = [*self.armed[1 - _MAX_ARMED :], armed]
        return armed

    def clear(self) -> None:
        for armed in self.armed:
            armed.clear()

    async def strike(self, point: Point, note: Callable[[str], None]) -> set[Fault]:
        """Fire what is armed here. The caller carries out those that concern its own connection."""
        struck: set[Fault] = set()
        for armed in self.armed:
            if armed.at is point and armed.live and armed.name is not Fault.LATENCY:
                armed.fired += 1
                struck.add(armed.name)
                note(f"{armed.name} at {point}")
                self._cause(armed.name)
                if armed.name is Fault.STALL:
                    await self._stall(armed)
        return struck

    async def device_time(self, real_seconds: float) -> None:
        """Take as long as the real stack would, if latency is armed."""
        for armed in self.armed:
            if armed.name is Fault.LATENCY and armed.live:
                armed.fired += 1
                await asyncio.sleep(real_seconds if armed.seconds is None else armed.seconds)

    async def _stall(self, armed: ArmedFault) -> None:
        await self._changes.until(lambda: armed.cleared, armed.seconds)
