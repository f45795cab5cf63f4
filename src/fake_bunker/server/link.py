"""The server's USB connection: finding the device, losing it, and the timers that do both."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from coldcard_model.device.coldcard import Coldcard
from coldcard_model.errors import Busy, DeviceError, NotModelled, Refused

from . import quirks
from .desk import Desk
from .errors import Complaint, MissingColdcard
from .host import Host
from .stored import Stored, key_in

RETRY_SECONDS = 10


class Link:
    """The timers are not tasks: `catch_up` runs what is due, so they follow any clock."""

    def __init__(
        self, host: Host, desk: Desk, stored: Stored, exit_server: Callable[[str], None]
    ) -> None:
        self._host, self._desk, self._stored, self._exit_server = host, desk, stored, exit_server
        self._due: float | None = None
        self._stopped = False
        self.lose()

    @contextmanager
    def command(self) -> Iterator[Coldcard]:
        """The device, with its errors in the words that reach a modal."""
        if self._stopped or not (self._desk.connected and self._host.device_reachable):
            self.lose()
            raise MissingColdcard
        try:
            yield self._host.device
        except DeviceError as error:
            raise Complaint(f"Coldcard Error: {error}") from None
        except Busy:
            raise Complaint("Coldcard is handling another request right now") from None
        except (Refused, NotModelled):
            raise
        except Exception as error:
            self._host.report_error(error)
            raise

    def require_upload_path(self) -> None:
        if not self._desk.connected:
            quirks.absent_device_crashes("upload_file")
        if not self._host.device_reachable:
            quirks.unnoticed_unplug_crashes()

    def refresh(self) -> None:
        """Ask the device for its status. Raises Complaint if it answers with an error."""
        desk, was_active = self._desk, self._desk.hsm.get("active")
        with suppress(MissingColdcard), self.command() as device:
            desk.hsm = device.status()
        desk.update_local_code()
        self._host.changes.notify()
        if desk.hsm.get("active") and not was_active:
            self._open_settings()

    def poll(self) -> None:
        with suppress(Complaint):
            self.refresh()

    def connect(self, *, strict: bool = False) -> None:
        """An error from the device now ends the server. Unless `strict`, only a used-up locker does."""
        host, desk = self._host, self._desk
        if self._stopped or not host.device_reachable:
            return
        desk.connected, desk.is_testnet = True, host.device.chain != "BTC"
        desk.xfp, desk.serial_number = host.device.fingerprint, host.device.serial
        self._schedule(host.settings.poll_seconds)
        try:
            self.refresh()
        except Complaint as error:
            if strict or str(error).endswith("consumed"):
                self._exit_server(str(error))
            elif desk.hsm:
                desk.reset_slots()

    def lose(self) -> None:
        desk = self._desk
        if desk.connected or self._due is None:
            self._schedule(RETRY_SECONDS)
            self._stored.forget()
            desk.connected, desk.is_testnet, desk.xfp, desk.serial_number, desk.hsm = (
                False,
                False,
                None,
                None,
                {},
            )
            desk.reset_slots()
            self._host.changes.notify()

    def stop(self) -> None:
        self._stopped = True

    @property
    def seconds_to_timer(self) -> float | None:
        return (
            None if self._due is None or self._stopped else self._due - self._host.clock.monotonic()
        )

    def catch_up(self) -> None:
        """Nothing changed since the last call but the time, so one run of each timer stands for all that were due."""
        seconds = self.seconds_to_timer
        if seconds is None or seconds > 0:
            return
        if self._desk.connected:
            self.poll()
        else:
            self.connect()
        interval = self._host.settings.poll_seconds if self._desk.connected else RETRY_SECONDS
        self._schedule(interval and interval - -seconds % interval)

    def _schedule(self, seconds: float | None) -> None:
        self._due = None if seconds is None else self._host.clock.monotonic() + seconds

    def _open_settings(self) -> None:
        """It uses up a locker read, after the status was copied: the count shown is one behind."""
        desk, stored = self._desk, self._stored
        with self.command() as device:
            key = key_in(device.read_locker())
        if key is None:
            return
        if stored.open(key):
            desk.sl_loaded, desk.tor_enabled = True, stored.values["tor_enabled"]
        if desk.hsm.get("summary"):
            stored.save()
        desk.reset_slots()
