"""The client's calendar, which a test can replace."""

import asyncio
import time
from typing import Protocol


class Clock(Protocol):
    """It names the TOTP step, and times the waits for the next step and for a lost device."""

    def time(self) -> float:
        """Seconds since 1970."""

    async def sleep(self, seconds: float) -> None:
        """Return once `time` has moved on by this much."""


class RealClock:
    """The machine's own time."""

    def time(self) -> float:
        """Seconds since 1970."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        """Really wait."""
        await asyncio.sleep(seconds)
