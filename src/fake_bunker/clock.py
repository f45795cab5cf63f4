"""The fake's time, real or virtual."""

import asyncio
import time
from typing import Protocol


class Clock(Protocol):
    """What the fake reads the time from. A client can be given the same clock."""

    def time(self) -> float:
        """The calendar, for TOTP steps and the `Date` header."""

    def monotonic(self) -> float:
        """What drives periods, polls and idle logins."""

    def advance(self, seconds: float) -> None:
        """Let time pass at once."""

    async def sleep(self, seconds: float) -> None:
        """Return when that much time has passed."""


class SystemClock:
    """Real time."""

    def __init__(self) -> None:
        self._skipped = 0.0

    def time(self) -> float:
        """The system's calendar."""
        return time.time()

    def monotonic(self) -> float:
        """Real time, and all that was skipped."""
        return time.monotonic() + self._skipped

    def advance(self, seconds: float) -> None:
        """Skip time, but not on the calendar: clients on the real clock must still agree."""
        self._skipped += seconds

    async def sleep(self, seconds: float) -> None:
        """Really wait."""
        await asyncio.sleep(seconds)


class VirtualClock:
    """Sleeping takes no time. It stands still at `start`, or with None runs on from now."""

    def __init__(self, start: float | None = 1_800_000_000) -> None:
        self._start = start
        self._skipped = 0.0

    def time(self) -> float:
        """The start, or the real time, and all that was skipped."""
        if self._start is None:
            return time.time() + self._skipped
        return self._start + self._skipped

    def monotonic(self) -> float:
        """The same as the calendar."""
        return self.time()

    def advance(self, seconds: float) -> None:
        """Skip time, on the calendar too."""
        self._skipped += seconds

    async def sleep(self, seconds: float) -> None:
        """Skip that time, and let other tasks run once."""
        self.advance(seconds)
        await asyncio.sleep(0)
