"""Choosing the TOTP step. The device has no clock: it believes the step that we name, once."""

import asyncio
import time
from collections.abc import Sequence
from typing import Protocol

from ..credentials import TOTP_SECONDS, Code, Credential, Totp
from ..errors import BunkerError, Cause
from ..wire.status import Status

MAX_SKEW_SECONDS = 30


class Clock(Protocol):
    def time(self) -> float: ...
    async def sleep(self, seconds: float) -> None: ...


class RealClock:
    def time(self) -> float:
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class Steps:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._used: dict[str, int] = {}

    @property
    def current(self) -> int:
        return max(int(self._clock.time() // TOTP_SECONDS), 1)

    def seconds_until_unused(self, credentials: Sequence[Credential]) -> float:
        last = max(
            (self._used.get(each.user, 0) for each in credentials if isinstance(each, Totp)),
            default=0,
        )
        return (
            max((last + 1) * TOTP_SECONDS - self._clock.time(), 0.001)
            if self.current <= last
            else 0
        )

    async def wait_for_unused(self, credentials: Sequence[Credential]) -> None:
        while seconds := self.seconds_until_unused(credentials):
            await self._clock.sleep(seconds)

    def claim(self, credentials: Sequence[Credential], status: Status) -> int:
        """The current step. One from the future would lock the user out until then."""
        step, timed = self.current, [each for each in credentials if isinstance(each, Totp | Code)]
        if any(isinstance(each, Code) and (each.step or 0) > step for each in timed):
            raise BunkerError(Cause.BAD_REQUEST, "a code names a TOTP step in the future")
        if timed and (status.clock_skew or 0) > MAX_SKEW_SECONDS:
            detail = f"our clock is {status.clock_skew:.0f} s ahead of the bunker's, so the step may be in the future"
            raise BunkerError(Cause.CLOCK_SKEW, detail)
        self.mark_used(timed, step)
        return step

    def mark_used(self, credentials: Sequence[Credential], step: int) -> None:
        self._used |= {each.user: step for each in credentials}
