"""Waking whoever waits for the fake's state to change."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from threading import get_ident


class Signal:
    """Unlike asyncio.Event it belongs to no loop: a test's thread may fire an event at a server in another."""

    def __init__(self) -> None:
        self._waiters: dict[asyncio.Future[bool], int] = {}

    def notify(self) -> None:
        for waiter, thread in tuple(self._waiters.items()):
            if thread == get_ident():
                _wake(waiter)
            else:
                with suppress(RuntimeError):  # its loop has closed
                    waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Whether the condition came true in time."""
        loop = asyncio.get_running_loop()
        deadline = None if seconds is None else loop.time() + seconds
        while True:
            waiter = loop.create_future()
            self._waiters[waiter] = (
                get_ident()
            )  # before looking, or another thread's change could slip between
            timer = None
            try:
                if condition():
                    return True
                if deadline is not None:
                    timer = loop.call_at(deadline, _wake, waiter, False)
                if not await waiter:
                    return False
            finally:
                del self._waiters[waiter]
                if timer:
                    timer.cancel()


def _wake(waiter: asyncio.Future[bool], changed: bool = True) -> None:
    if not waiter.done():
        waiter.set_result(changed)
