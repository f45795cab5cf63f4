"""Keeping the status fresh: the poll, and finding the device again after it was lost.

There is one timer. When it runs out the server asks a device that it has for its status, and looks
for one that it has lost. So a lost device is retried only from the next poll on.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from coldcard_model import Coldcard

from ..coldcard import delays
from .environment import Environment
from .errors import ActionError, MissingColdcard
from .link import UsbLink
from .saved_settings import SavedSettings, key_in
from .signal import Signal
from .status import BunkerStatus

RETRY_SECONDS = 10
_ROUNDING = 1e-6
"""A clock that was advanced to the very moment may fall this far short of it."""


class Poller:
    """The timer is no task: `catch_up` runs what is due, so it follows any clock."""

    def __init__(
        self,
        environment: Environment,
        status: BunkerStatus,
        saved: SavedSettings,
        link: UsbLink,
        exit_server: Callable[[str], None],
    ) -> None:
        self.rescheduled = Signal()
        """Notified when the timer is set, or the clock has jumped."""
        self._environment = environment
        self._status = status
        self._saved = saved
        self._link = link
        self._exit_server = exit_server
        self._due: float | None = None

    # The status

    async def read_status(self) -> None:
        """Ask the device, as a command. Raises ActionError if it answers with an error."""
        with suppress(MissingColdcard):
            self._take_report(await self._link.command(delays.STATUS, Coldcard.status))

    def poll(self) -> None:
        """Ask the device, in no time."""
        with suppress(ActionError):
            self._take_report(self._link.call(Coldcard.status))

    def _take_report(self, report: dict[str, Any]) -> None:
        status = self._status
        was_active = status.hsm.get("active")
        status.hsm = report
        status.update_local_code()
        self._environment.changes.notify()
        if report["active"] and not was_active:
            self._open_saved_settings()

    def _open_saved_settings(self) -> None:
        """It uses up a locker read after the report was taken, so the count shown is one behind."""
        try:
            locker = self._link.call(Coldcard.read_locker)
        except ActionError as error:
            if str(error).endswith("consumed"):
                self._exit_server(str(error))
            raise
        key = key_in(locker)
        if key is None:
            return
        if self._saved.open(key):
            self._status.sl_loaded = True
            self._status.tor_enabled = self._saved.values["tor_enabled"]
        if self._status.hsm.get("summary"):
            self._saved.save()
        self._status.reset_slots()

    # Finding the device

    def connect(self, *, strict: bool = False) -> None:
        """Look for the device once. With `strict` any error of its ends the server."""
        device = self._environment.device
        status = self._status
        if self._link.stopped or not self._environment.device_reachable:
            self._schedule(RETRY_SECONDS)
            return
        self._schedule(self._environment.settings.poll_seconds)
        status.forget_device()
        status.connected = True
        status.is_testnet = device.chain != "BTC"
        status.xfp = device.fingerprint
        status.serial_number = device.serial
        try:
            self._take_report(self._link.call(Coldcard.status))
        except ActionError as error:
            if strict:
                self._exit_server(str(error))
            status.reset_slots()
        self._environment.changes.notify()

    def retry_later(self) -> None:
        """The poll itself has lost the device, so the retries start now."""
        if self._environment.settings.poll_seconds:
            self._schedule(RETRY_SECONDS)

    # The timer

    @property
    def seconds_to_timer(self) -> float | None:
        """None if the server will never ask or look again."""
        if self._due is None or self._link.stopped:
            return None
        return self._due - self._environment.clock.monotonic()

    def catch_up(self) -> None:
        """Do what fell due. Nothing else has changed since, so one run stands for them all."""
        seconds = self.seconds_to_timer
        if seconds is None or seconds > _ROUNDING:
            return
        overdue = max(-seconds, 0)
        interval = self._environment.settings.poll_seconds
        if self._status.connected:
            self.poll()
        if not self._status.connected:
            self.connect()
        if not self._status.connected:
            interval = RETRY_SECONDS
        if interval:
            self._schedule(interval - overdue % interval)

    async def follow_clock(self) -> None:
        """Run the timer as time passes. Only then is a poll in flight, where it can be crossed."""
        while True:
            self.catch_up()
            if await self.rescheduled.after(self.rescheduled.count, self.seconds_to_timer):
                continue
            await self._link.unblocked()
            seconds = self.seconds_to_timer
            if self._status.connected and seconds is not None and seconds <= _ROUNDING:
                await self._poll_as_command()

    async def _poll_as_command(self) -> None:
        self._schedule(self._environment.settings.poll_seconds)
        with suppress(ActionError):
            await self.read_status()
        if not self._status.connected:
            self.retry_later()

    def _schedule(self, seconds: float | None) -> None:
        self._due = None
        if seconds is not None:
            self._due = self._environment.clock.monotonic() + seconds
        self.rescheduled.notify()
