"""The fake's time. `time` is the calendar, for TOTP and `Date`; `monotonic` drives periods, polls and idle logins."""

import asyncio
import time
from typing import Protocol


class Clock(Protocol):
    def time(self) -> float: ...
    def monotonic(self) -> float: ...
    def advance(self, seconds: float) -> None: ...
    async def sleep(self, seconds: float) -> None: ...


class SystemClock:
    """Real time. `advance` leaves the calendar alone, so that clients on the real clock still agree with it."""

    def __init__(self) -> None:
        self._skipped = 0.0

    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic() + self._skipped

    def advance(self, seconds: float) -> None:
        self._skipped += seconds

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class VirtualClock:
    """Sleeping takes no time. It stands still at `start`; with `start=None` it runs on from the real time."""

    def __init__(self, start: float | None = 1_800_000_000) -> None:
        self._start = start
        self._skipped = 0.0

    def time(self) -> float:
        return (time.time() if self._start is None else self._start) + self._skipped

    def monotonic(self) -> float:
        return self.time()

    def advance(self, seconds: float) -> None:
        self._skipped += seconds

    async def sleep(self, seconds: float) -> None:
        self.advance(seconds)
        await asyncio.sleep(0)
