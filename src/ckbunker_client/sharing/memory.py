"""The turn of one fake, kept in this process and on no disk."""

import asyncio
from bisect import insort
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock
from weakref import WeakKeyDictionary

from ..causes import Cause
from ..errors import BunkerError
from .record import Record


class MemoryTurns:
    """One device's turn, for clients in any thread of this process. Pass it as `turns=`."""

    def __init__(self) -> None:
        self.record = Record()
        self._mutex = Lock()
        self._holder: _MemoryLease | None = None
        self._queue: list[_MemoryLease] = []

    def lease(self, name: str, arrival: int) -> "_MemoryLease":
        """A claim to the turn. There is only one, whatever its name."""
        return _MemoryLease(self, arrival)

    async def close(self) -> None:
        """There is nothing to close."""

    def _join(self, lease: "_MemoryLease") -> Future[None] | None:
        """None if the turn was free. Otherwise a future that ends when it is handed over."""
        with self._mutex:
            if self._holder is None:
                self._holder = lease
                return None
            lease.granted = Future()
            insort(self._queue, lease, key=lambda each: each.arrival)
            return lease.granted

    def _leave(self, lease: "_MemoryLease") -> None:
        with self._mutex:
            if lease in self._queue:
                self._queue.remove(lease)
            if self._holder is not lease:
                return
            self._holder = None
            if self._queue:
                self._holder = self._queue.pop(0)
                granted = self._holder.granted
                # One that was just cancelled passes the turn on when it is released.
                if granted and granted.set_running_or_notify_cancel():
                    granted.set_result(None)


class _MemoryLease:
    def __init__(self, turns: MemoryTurns, arrival: int) -> None:
        self.record = turns.record
        self.arrival = arrival
        self.granted: Future[None] | None = None
        self._turns = turns

    async def acquire(self) -> None:
        if granted := self._turns._join(self):
            await asyncio.wrap_future(granted)

    async def save(self) -> None:
        if self._turns._holder is not self:
            raise BunkerError(Cause.NO_TURN, "the turn was given up")

    async def release(self) -> None:
        self._turns._leave(self)


_by_route: WeakKeyDictionary[Callable[..., object], MemoryTurns] = WeakKeyDictionary()


def turns_of_route(route: Callable[..., object]) -> MemoryTurns:
    """Clients on one in-memory route reach one fake, and so share its turn."""
    return _by_route.setdefault(route, MemoryTurns())
