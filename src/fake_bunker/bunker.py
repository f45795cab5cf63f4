"""The fake as tests hold it. The control API is a thin layer over these methods."""

from collections import deque
from collections.abc import Iterable, Mapping
from random import Random
from typing import Any, Literal, Unpack, cast

from .clock import Clock
from .coldcard import FakeColdcard
from .coldcard.settings import DeviceSetup, checked
from .server.environment import BunkerSettings, Environment
from .server.faults import ArmedFault, Fault, Faults, Point
from .server.journal import Journal
from .server.observers.hazards import Hazard
from .server.observers.payments import PaymentRecord
from .server.process import BunkerProcess
from .server.sessions import Session
from .server.signal import Signal
from .server.status import CredentialSlot
from .server.trouble import find_trouble

EVENTS = (
    "advance",
    "local_code",
    "approve",
    "refuse",
    "eject_sd",
    "insert_sd",
    "unplug",
    "plug",
    "reboot",
    "restart_bunker",
    "hsm_commands",
)
"""The methods of a fake that `POST /_fake/events/NAME` calls."""


class Setup(DeviceSetup, total=False):
    """The keys of a recording's `device` and `bunker` objects, side by side."""

    mode: Literal["local", "login", "setup"]
    poll_seconds: float | None
    password: str


class FakeBunker(FakeColdcard):
    """CKBunker in front of a fake Coldcard.

    By default: the public test wallet on testnet, the user `alice`, and the two-tier policy.
    Raises SetupError if the settings make no device.
    """

    def __init__(
        self, *, clock: Clock | None = None, random: Random | None = None, **setup: Unpack[Setup]
    ) -> None:
        for_device = dict(setup)
        bunker_keys = setup.keys() & BunkerSettings.__struct_fields__
        for_bunker = {key: for_device.pop(key) for key in bunker_keys}
        self._first_bunker_settings = checked(for_bunker, BunkerSettings)
        super().__init__(clock=clock, random=random, **cast(DeviceSetup, for_device))
        self.journal = Journal()
        """The latest requests and replies, with secrets hidden."""
        self._changes = Signal()
        self._start_bunker(self._first_bunker_settings)

    def reset(
        self, device: Mapping[str, Any] | None = None, bunker: Mapping[str, Any] | None = None
    ) -> None:
        """Start afresh. A key that is left out keeps the value that the fake was made with.

        Raises SetupError, and then changes nothing.
        """
        settings = checked(bunker or {}, BunkerSettings, self._first_bunker_settings)
        super().reset(device)
        self._process.exit("reset")
        self.faults.clear()
        # The sockets of the old server still write to its journal as they close.
        self.journal = self.journal.successor()
        self._start_bunker(settings)

    def _start_bunker(self, settings: BunkerSettings) -> None:
        self.bunker_settings = settings
        self._environment = Environment(self, settings, self._changes, self.journal, self._cause)
        self._process = BunkerProcess(self._environment, strict=False)

    def server(self) -> BunkerProcess:
        """The running server, with its timer brought up to the clock."""
        self._process.poller.catch_up()
        return self._process

    # Looking inside

    @property
    def hazards(self) -> list[Hazard]:
        """What clients did that would hurt on a real bunker: the last 1,000, oldest first."""
        return list(self._environment.hazards.found) + self.server().credentials.left_behind

    @property
    def payments(self) -> list[PaymentRecord]:
        """A record of each request to sign a PSBT: the last 1,000, oldest first."""
        return list(self._environment.payments)

    @property
    def broadcasts(self) -> deque[bytes]:
        """The last 1,000 final transactions that the stand-in explorer took."""
        return self._environment.explorer.broadcasts

    @property
    def waiting_credentials(self) -> list[str]:
        """The users whose credential waits for a PSBT, in the bunker's slots or on the device."""
        names = [slot.name for slot in self.server().status.slots if slot.guess]
        if self.device.hsm:
            names += self.device.hsm.offers
        return names

    @property
    def captcha(self) -> str | None:
        """The answer to the captcha that was last shown."""
        return self.server().sessions.last_captcha

    def login_cookie(self) -> str:
        """The cookie `X` of a browser that has just logged in."""
        sessions = self.server().sessions
        session = Session()
        sessions.log_in(session)
        return sessions.write(session)

    def state(self) -> dict[str, Any]:
        """What `GET /_fake/state` answers. Looking uses no USB command."""
        process = self.server()
        return super().state() | {
            "status": process.status.public(),
            "exited": process.exited,
            "trouble": [trouble._asdict() for trouble in find_trouble(process)],
            "hazards": [hazard.public() for hazard in self.hazards],
            "captcha": self.captcha,
            "broadcasts": [raw.hex() for raw in tuple(self.broadcasts)],
            "faults": [armed.public() for armed in self.faults.armed],
        }

    # Coins and faults

    def fund(self, address: str, sats: int) -> bytes:
        """A new transaction whose output 0 pays the address, and which the explorer knows.

        Raises ValueError for a bad amount, or an address that is not of the fake's chain.
        """
        return self._environment.explorer.fund(address, sats)

    @property
    def faults(self) -> Faults:
        """The armed faults: `armed` lists them, and `clear()` ends them all."""
        return self._environment.faults

    def inject(
        self,
        fault: Fault | str,
        *,
        at: Point | str | None = None,
        times: int | None = None,
        seconds: float | None = None,
    ) -> ArmedFault:
        """Arm a named fault. The result counts how often it fired."""
        return self.faults.arm(fault, at, times, seconds)

    def _cause(self, fault: Fault) -> None:
        """Carry out the faults that act on the world rather than on one connection."""
        process = self.server()
        match fault:
            case Fault.FOREIGN_UPLOAD:
                process.status.load_psbt(self.psbt(1))
            case Fault.FOREIGN_CREDENTIAL if self.settings.users:
                self._offer_first_users_credential(process.status.slots[-1])
            case Fault.FLAPPING_DEVICE:
                self.unplug()
                self.plug()
            case Fault.EXPIRED_SESSION:
                process.sessions.forget_all()
        self._changes.notify()

    def _offer_first_users_credential(self, slot: CredentialSlot) -> None:
        name, user = next(iter(self.settings.users.items()))
        guess = user.secret if user.mode == "password" else self.code(name)
        slot.name = name
        slot.offer(self.totp_step, guess)

    # Events

    def plug(self) -> None:
        """Connect the data lines again. The bunker finds the device at its next poll or retry."""
        if not self.plugged:
            self.server().link.drop()  # its handle on the device is dead, noticed or not
        super().plug()

    def reboot(self, approve: bool = True) -> None:
        """Power-cycle the device and enter the PIN; with `approve`, also start the saved policy.

        The bunker finds the device again at once.
        """
        super().reboot(approve=False)
        self.reconnect()
        if approve:
            self.approve()
            self.poll()

    def poll(self) -> None:
        """Have the bunker read the device's status now, as it does at each poll."""
        self.server().poller.poll()

    def reconnect(self) -> None:
        """Have the bunker drop the device and find it again now. It uses a locker read."""
        process = self.server()
        process.link.drop()
        process.poller.connect()

    def stop_bunker(self) -> None:
        """End the server, as if it were killed. The device runs on."""
        self.server().exit("it was stopped")

    def restart_bunker(self) -> None:
        """Start the server anew. It uses a locker read, and exits if there is none."""
        self.stop_bunker()
        self._process = BunkerProcess(self._environment, strict=True)

    def name_slots(self, slots: Iterable[tuple[str, bool]]) -> None:
        """Replace the credential slots with empty ones, each given as `name` and `has_name`."""
        self.server().status.slots = [CredentialSlot(*slot) for slot in slots]

    def _before_event(self) -> None:
        self.server()

    def _after_event(self) -> None:
        self.server().poller.rescheduled.notify()
        self._changes.notify()
