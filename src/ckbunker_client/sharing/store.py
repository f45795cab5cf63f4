"""What any place that keeps turns provides, and the name under which it keeps a device's.

A lock alone would let a busy client take the turn again and again. So clients in other processes
also stand in a queue, by the time at which their call began. Each renews its place whenever it
looks, and one that stops doing so is passed over. Only the lock is needed for safety.
"""

import asyncio
import os
from abc import ABC, abstractmethod
from functools import lru_cache
from hashlib import sha256
from typing import Protocol

from yarl import URL

from .record import Record

PLACE_SECONDS = 1.0
"""How long a place in the queue lasts unless it is renewed."""
SIMULATED = "simulated-"
"""How the name of a simulator's or a fake's turn starts."""

_SIMULATOR_SERIAL = "F1F1F1F1F1F1"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_POLL_SECONDS = 0.01


class Lease(Protocol):
    """One client's claim to one turn, used once."""

    record: Record
    """What the last holder left, once it is acquired."""

    async def acquire(self) -> None:
        """Wait for the turn. Raises BunkerError if there is no way to get it."""

    async def save(self) -> None:
        """Store the record. Raises BunkerError unless the turn is still ours."""

    async def release(self) -> None:
        """Give up the turn or the place in the queue. It may be repeated, and never raises."""


class Turns(Protocol):
    """A place that keeps turns."""

    def lease(self, name: str, arrival: int) -> Lease:
        """A claim to the named turn, for a call that began at `arrival`, in nanoseconds."""

    async def close(self) -> None:
        """Drop any connection. It is made again when needed."""


class QueuedLease(ABC):
    """Waiting for a lock that other processes want too."""

    record: Record

    def __init__(self, arrival: int) -> None:
        self._ticket = f"{arrival:020d}-{os.urandom(6).hex()}"

    async def _wait_in_line(self) -> None:
        while (ahead := await self._count_ahead()) or not await self._try_lock():
            await self._renew_place()
            # Those at the back look less often, or a long queue would keep the machine busy.
            await asyncio.sleep(min(_POLL_SECONDS * (1 + ahead), PLACE_SECONDS / 4))

    @abstractmethod
    async def _count_ahead(self) -> int: ...

    @abstractmethod
    async def _try_lock(self) -> bool: ...

    @abstractmethod
    async def _renew_place(self) -> None: ...


@lru_cache
def turn_name(serial: str, url: URL) -> str:
    """The serial number names a device. Simulators and fakes share one, so their address does."""
    if serial != _SIMULATOR_SERIAL:
        return "device-" + _digest(serial)
    host = url.raw_host
    if host in _LOOPBACK:
        host = "localhost"
    return SIMULATED + _digest(f"{host}:{url.port}{url.raw_path.rstrip('/')}")


def _digest(text: str) -> str:
    """The bunker chooses the text, so it must not become part of a path."""
    return sha256(text.encode(errors="replace")).hexdigest()[:24]
