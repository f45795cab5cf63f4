"""Waiting for the fake's state to change.

asyncio's own events and locks belong to one loop. These do not, because a test's thread may fire
an event at a server in another thread, and one fake may be served on two loops.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from threading import get_ident


class Signal:
    """Wakes whoever waits, to look again."""

    def __init__(self) -> None:
        self.count = 0
        """How often it has been notified."""
        self._threads_by_waiter: dict[asyncio.Future[bool], int] = {}

    def notify(self) -> None:
        """Say that something has changed. Any thread may call it."""
        self.count += 1
        waiters = self._threads_by_waiter
        if not waiters:
            return
        for waiter in tuple(waiters):
            thread = waiters.pop(waiter, None)
            if thread == get_ident():
                _wake(waiter)
            elif thread is not None:
                with suppress(RuntimeError):  # its loop has closed
                    waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Wait for a condition, and say whether it came true in time."""
        loop = asyncio.get_running_loop()
        started = loop.time()
        while True:
            # Listen before looking, or another thread's change could slip in between.
            waiter = loop.create_future()
            self._threads_by_waiter[waiter] = get_ident()
            timer = None
            try:
                if condition():
                    return True
                if seconds is not None:
                    timer = loop.call_at(started + seconds, _wake, waiter, False)
                if not await waiter:
                    return False
            finally:
                self._threads_by_waiter.pop(waiter, None)
                if timer:
                    timer.cancel()

    async def after(self, count: int, seconds: float | None = None) -> bool:
        """Wait for a notification later than that count, and say whether it came in time."""
        if seconds is not None:
            return await self.until(lambda: self.count != count, seconds)
        waiter = asyncio.get_running_loop().create_future()
        self._threads_by_waiter[waiter] = get_ident()
        return self.count != count or await waiter


class QueueLock:
    """A lock that tasks get in the order in which they asked."""

    def __init__(self) -> None:
        self.tasks: list[asyncio.Task[object] | None] = []
        """The holder, and then those who wait."""
        self._released = Signal()

    async def __aenter__(self) -> None:
        task = asyncio.current_task()
        self.tasks.append(task)
        if self.tasks[0] is task:
            return
        try:
            await self._released.until(lambda: self.tasks[0] is task)
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *exception: object) -> None:
        self.tasks.remove(asyncio.current_task())
        if self.tasks:
            self._released.notify()


def _wake(waiter: asyncio.Future[bool], changed: bool = True) -> None:
    if not waiter.done():
        waiter.set_result(changed)
