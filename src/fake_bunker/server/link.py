"""The server's one way to the device, and what happens when two uses of it overlap.

CKBunker talks to its Coldcard in two ways:

- A *command* takes the USB lock, and the server goes on with other work while it is in flight.
- A *transfer* of a file takes no lock, and blocks the whole server until it is done.

So a transfer that starts while a command is in flight crosses it. Each reads a part of the other's
answer, the encrypted stream falls out of step, and the server drops the device. It does the same
when a handler is cancelled in a command. Unless `latency` is armed nothing takes time, and so
nothing overlaps.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, NoReturn, TypeVar

from coldcard_model import Busy, Coldcard, DeviceError, NotModelled, Prompt, Refused

from ..coldcard import delays
from . import quirks
from .environment import Environment
from .errors import ActionError, MissingColdcard
from .faults import Fault
from .saved_settings import SavedSettings
from .signal import QueueLock, Signal
from .status import BunkerStatus

Question = TypeVar("Question")
Result = TypeVar("Result")

_ASK_AGAIN_SECONDS = 0.25
"""How long CKBunker waits before it asks whether the device is done."""
_TURNS_TO_ARRIVE = 4
"""Turns of the event loop in which bytes that have reached the machine reach a handler."""

# What the recorded stack took beyond the device's own delays, which brings one input to 457 ms.
_UPLOAD_OVERHEAD = 0.025
_SIGNATURE_OVERHEAD = 0.035


class _Answer(Generic[Result]):
    """The device's answer, between when it is worked out and when the server reads it."""

    def __init__(self, ask: Callable[[Question], Result], question: Question) -> None:
        self._outcome: Result | Exception
        try:
            self._outcome = ask(question)
        except Exception as error:
            self._outcome = error

    def read(self) -> Result:
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def work_seconds(self, size: int) -> float:
        prompt = self._outcome
        if isinstance(prompt, Prompt) and prompt.subject == "transaction" and prompt.signed:
            return delays.work(size) + delays.SIGNATURE + _SIGNATURE_OVERHEAD
        return delays.work(size)


class UsbLink:
    """Commands, transfers and longer jobs. Each raises ActionError in the words of a fail modal."""

    def __init__(
        self, environment: Environment, status: BunkerStatus, saved: SavedSettings
    ) -> None:
        self.signing_lock = QueueLock()
        """Held from a PSBT's upload to its download. Status reads and credentials ignore it."""
        self.blocked = False
        """Whether a transfer is under way. Whoever would run now must wait for `unblocked`."""
        self.stopped = False
        self._environment = environment
        self._status = status
        self._saved = saved
        self._usb_lock = QueueLock()
        self._in_flight = False
        self._drops = 0
        self._unblocked = Signal()
        self._next_job: asyncio.TimerHandle | None = None
        self._at_work_until = 0.0

    def call(self, command: Callable[[Coldcard], Result]) -> Result:
        """A command that takes no time."""
        self._require_device()
        try:
            return command(self._environment.device)
        except DeviceError as error:
            raise ActionError(f"Coldcard Error: {error}") from None
        except Busy:
            raise ActionError("Coldcard is handling another request right now") from None
        except (Refused, NotModelled):
            raise
        except Exception as error:
            self._environment.report_error(error)
            raise

    async def command(self, seconds: float, command: Callable[[Coldcard], Result]) -> Result:
        """A command that the real device takes this long to answer."""
        scale = self._environment.faults.time_scale
        if not scale:
            return self.call(command)
        return await self._slow_command(seconds * scale, command)

    async def upload(self, size: int) -> None:
        """Transfer a file to the device."""
        await self._transfer("upload_file", delays.upload(size) + _UPLOAD_OVERHEAD)

    async def download(self, size: int) -> None:
        """Transfer a file from the device."""
        await self._transfer("download_file", delays.download(size))

    async def _transfer(self, method: str, seconds: float) -> None:
        if self.stopped or not self._status.connected:
            quirks.absent_device_crashes(method)
        if not self._environment.device_reachable:
            quirks.unnoticed_unplug_crashes()
        if self._in_flight:
            self.cross()
        if scale := self._environment.faults.time_scale:
            with self._blocking():
                await asyncio.sleep(self._wait_for_device() + seconds * scale)

    async def job(self, size: int, start: Callable[[Coldcard], Result]) -> Result:
        """Have the device review or sign something of this size, and wait until it has."""
        faults = self._environment.faults
        scale = faults.time_scale
        faults.take(Fault.LATENCY)
        if not scale:
            result = self.call(start)
            if self._environment.hazards.expects_company:
                await self._let_requests_arrive()
            return result
        answers: list[_Answer[Result]] = []

        def work() -> None:
            answer = _Answer(start, self._environment.device)
            answers.append(answer)
            self._keep_device_busy(answer.work_seconds(size) * scale)

        period = delays.HSM_LOOP * scale
        await self._slow_command(delays.REQUEST * scale, lambda device: self._queue(work, period))
        await self._sleep(_ASK_AGAIN_SECONDS * scale)
        await self._slow_command(delays.OTHER_COMMAND * scale, lambda device: None)
        return self.call(lambda device: answers[0].read())

    async def unblocked(self) -> None:
        """Wait until no transfer blocks the server."""
        if self.blocked:
            await self._unblocked.until(lambda: not self.blocked)

    def cross(self) -> NoReturn:
        """What becomes of a transfer that meets a command in flight."""
        self._environment.journal.note("fault", "a transfer crossed a command: device dropped")
        self.drop()
        quirks.crossed_transfer_crashes()

    def cancel(self, handler: asyncio.Task[None]) -> None:
        """Cancel a handler. CKBunker takes that for a lost device if it comes in a command."""
        if handler in self._usb_lock.tasks:
            text = "a handler was cancelled in a command: device dropped"
            self._environment.journal.note("fault", text)
            self.drop()
        handler.cancel()

    def drop(self) -> None:
        """Give the device up. Only the poller looks for it again."""
        if self._status.connected:
            self._drops += 1
            self._saved.forget()
        self._status.forget_device()
        self._environment.changes.notify()

    def _require_device(self) -> None:
        if self.stopped or not self._status.connected:
            raise MissingColdcard
        if not self._environment.device_reachable:
            self.drop()
            raise MissingColdcard

    async def _slow_command(self, seconds: float, command: Callable[[Coldcard], Result]) -> Result:
        self._require_device()
        async with self._usb_lock:
            await self.unblocked()
            drops = self._drops
            answer = _Answer(self.call, command)
            self._in_flight = True
            try:
                await self._sleep(self._wait_for_device() + seconds)
            finally:
                self._in_flight = False
        if self._drops != drops:
            raise MissingColdcard
        return answer.read()

    async def _let_requests_arrive(self) -> None:
        """Receive, without handling it, what clients sent while a device that takes no time worked.

        Their overlap, or the closing of their socket, would otherwise go unseen.
        """
        with self._blocking():
            for _ in range(_TURNS_TO_ARRIVE):
                await asyncio.sleep(0)

    @contextmanager
    def _blocking(self) -> Iterator[None]:
        self.blocked = True
        try:
            yield
        finally:
            self.blocked = False
            self._unblocked.notify()

    def _queue(self, work: Callable[[], None], period: float) -> None:
        """The device comes to a job at its next look, with the credentials that it has by then.

        It does so even if the server has stopped waiting. Until then a new job takes its place.
        """
        loop = asyncio.get_running_loop()
        free = loop.time() + self._wait_for_device()
        if self._next_job:
            self._next_job.cancel()
        self._next_job = loop.call_at(free + period - free % period, work)

    def _keep_device_busy(self, seconds: float) -> None:
        self._at_work_until = asyncio.get_running_loop().time() + seconds

    def _wait_for_device(self) -> float:
        """A device that is at work answers nothing until it is done."""
        return max(self._at_work_until - asyncio.get_running_loop().time(), 0)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        await self.unblocked()
