"""Work that must reach its end, whatever happens to the task or the loop that started it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

# The loop holds tasks and generators only weakly.
_under_way: set["Cleanup"] = set()


class Cleanup:
    """Runs `work` as a task, and from the top again if that is cancelled. `work` must be bounded.

    At its end `asyncio.run` cancels every task, and ignores those that start meanwhile. But then it
    closes every open async generator, and waits for that. So one stays open until the work is done.
    """

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.done = asyncio.Event()
        self._work = work
        self._guard = self._hold_up_shutdown()

    async def start(self) -> None:
        """It returns at once, and so cannot be cancelled."""
        await anext(self._guard)
        _under_way.add(self)
        self._create_task()

    def _create_task(self) -> None:
        self._task = asyncio.create_task(self._run())
        self._task.add_done_callback(self._after_task)

    async def _run(self) -> None:
        await self._work()
        if not self._guard.ag_running:  # type: ignore[attr-defined]
            await anext(self._guard, None)

    def _after_task(self, task: asyncio.Task[None]) -> None:
        if task.cancelled():
            self._create_task()
            return
        _under_way.discard(self)
        self.done.set()
        task.result()  # an error goes to the loop's exception handler

    async def _hold_up_shutdown(self) -> AsyncGenerator[None, None]:
        try:
            yield
        except GeneratorExit:
            await self.done.wait()
