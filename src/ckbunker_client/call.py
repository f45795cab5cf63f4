"""One call of the client: its deadline, and what it is waiting for when the time runs out."""

import asyncio
import time
from types import TracebackType
from typing import Self

from .causes import Cause
from .errors import BunkerError, ConnectError
from .wire.exchange import Exchange


class Call:
    """Inside `async with`, running out of time raises a BunkerError that names the wait.

    Meanwhile it is in the set `running`, where `close` finds it.
    """

    def __init__(
        self, seconds: float, *, sends: bool = False, running: set["Call"] | None = None
    ) -> None:
        self.sends = sends
        """Whether it needs the WebSocket."""
        self.arrival = time.time_ns()
        """Its place in every queue."""
        self.waiting_for = "the bunker"
        self.device_missing = False
        """Whether it is waiting for the bunker to find its device again."""
        self.seconds_without_device = 0.0
        self.exchange = Exchange()
        """The request that the call is about, once it is made."""
        self.ended = asyncio.Event()
        self._running = running
        self._seconds = seconds
        self._deadline = asyncio.get_running_loop().time() + seconds
        self._timeout = asyncio.timeout_at(self._deadline)
        self._interrupted = False

    @property
    def seconds_left(self) -> float:
        """Until the deadline."""
        return max(self._deadline - asyncio.get_running_loop().time(), 0)

    def interrupt(self) -> None:
        """End it now because the client is closing, unless its request is already out."""
        if not (self.exchange.sent or self._timeout.expired()):
            self._interrupted = True
            self._timeout.reschedule(0)

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        if self._running is not None:
            self._running.add(self)
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.ended.set()
        if self._running is not None:
            self._running.discard(self)
        try:
            await self._timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            raise self._out_of_time() from None

    def _out_of_time(self) -> BunkerError:
        if self._interrupted:
            return ConnectError(Cause.CONNECTION_LOST, "the client was closed")
        if self.device_missing:
            detail = f"after {self._seconds:g} s, the bunker still has no Coldcard"
            return BunkerError(Cause.DEVICE_MISSING, detail)
        detail = f"after {self._seconds:g} s, still waiting for {self.waiting_for}"
        return ConnectError(Cause.TIMEOUT, detail)
