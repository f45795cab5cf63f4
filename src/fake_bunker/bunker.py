"""The fake as tests hold it. The control API is a thin layer over these methods."""

from collections import deque
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, Literal, TypedDict, Unpack

from coldcard_model.bitcoin.chain import Chain
from coldcard_model.bitcoin.transaction import txid_of
from coldcard_model.device.coldcard import Coldcard

from .builders.accounts import DescriptorAccount, SingleForm, multisig_descriptor, single_descriptor
from .builders.psbts import Payment, Shape, build_psbt
from .clock import Clock, VirtualClock
from .server.faults import ArmedFault, Fault, Faults, Point
from .server.host import Host
from .server.journal import Journal
from .server.process import Process
from .server.signal import Signal
from .settings import BunkerSettings, DeviceSettings, User, build_device, checked

TOTP_SECONDS = 30
_KEPT = 1000


class Setup(TypedDict, total=False):
    """The keys of a recording's `device` and `bunker` objects, side by side."""

    policy: Mapping[str, Any] | None
    users: Mapping[str, User | Mapping[str, str]]
    chain: Chain
    mnemonic: str
    serial: str
    multisig: Sequence[str]
    hsm_commands: bool
    mode: Literal["local", "login", "setup"]
    poll_seconds: float | None
    password: str


class FakeBunker:
    """By default: the public test wallet on testnet, the user `alice`, and the two-tier policy running."""

    def __init__(
        self, *, clock: Clock | None = None, random: Random | None = None, **setup: Unpack[Setup]
    ) -> None:
        self.clock = clock or VirtualClock()
        self.random = random or Random(0)
        self.journal = Journal()
        self.broadcasts: deque[bytes] = deque(maxlen=_KEPT)
        """The final transactions that CKBunker would have sent to a block explorer."""
        self.errors: deque[Exception] = deque(maxlen=_KEPT)
        """Defects of the fake, and uses of what it does not model."""
        self._changes = Signal()
        self._process: Process | None = None
        bunker = {
            key: value for key, value in setup.items() if key in BunkerSettings.__struct_fields__
        }
        self.reset({key: value for key, value in setup.items() if key not in bunker}, bunker)

    def reset(
        self, device: Mapping[str, Any] | None = None, bunker: Mapping[str, Any] | None = None
    ) -> None:
        """Start afresh. Raises SetupError and then changes nothing."""
        device_settings, bunker_settings = (
            checked(device or {}, DeviceSettings),
            checked(bunker or {}, BunkerSettings),
        )
        self.device: Coldcard = build_device(device_settings, self.clock.monotonic, self.random)
        self.settings = device_settings
        if self._process:
            self._process.exit("reset")
            self.faults.clear()
        for record in (self.journal.entries, self.broadcasts, self.errors):
            record.clear()
        self.faults: Faults = Faults(self._changes, self._cause)
        self._host = Host(
            bunker_settings, self.device, self.clock, self.random, self._changes, self.journal, self.faults,
            self._broadcast, self.errors.append,
        )  # fmt: skip
        self._process = Process(self._host, strict=False)

    def server(self) -> Process:
        """The running server, with its timers brought up to the clock. Call it before any change to the world."""
        assert self._process
        self._process.link.catch_up()
        return self._process

    def raise_errors(self) -> None:
        if self.errors:
            raise ExceptionGroup("errors inside the fake", list(self.errors))

    # The test wallet

    def descriptor(self, wallet: SingleForm | str = "p2wpkh") -> str:
        """`wallet` is a single-key script type or the name of an enrolled multisig wallet."""
        for enrolled in self.device.wallets:
            if enrolled.name == wallet:
                return multisig_descriptor(enrolled)
        form: SingleForm
        for form in ("p2wpkh", "p2sh-p2wpkh", "p2pkh"):
            if form == wallet:
                return single_descriptor(self.device.keys, self.device.chain, form)
        raise ValueError(
            f"wallet {wallet!r} is not p2wpkh, p2sh-p2wpkh, p2pkh or an enrolled multisig wallet"
        )

    def psbt(
        self,
        sats: int | Sequence[Payment],
        inputs: int = 1,
        *,
        wallet: str = "p2wpkh",
        **shape: Unpack[Shape],
    ) -> bytes:
        """A new PSBT each time, on invented coins."""
        return build_psbt(
            DescriptorAccount(self.descriptor(wallet)),
            sats,
            inputs=inputs,
            random=self.random,
            **shape,
        )

    @property
    def totp_step(self) -> int:
        return int(self.clock.time() // TOTP_SECONDS)

    def code(self, user: str = "alice") -> str:
        """The user's current TOTP code, or next HOTP code."""
        known = self.device.users.get(user)
        if known is None or known.mode == "password":
            raise ValueError(f"the device has no TOTP or HOTP user {user!r}")
        return known.code(self.totp_step if known.mode == "totp" else known.counter + 1)

    @property
    def captcha(self) -> str | None:
        """The answer to the captcha that was last shown."""
        return self.server().sessions.last_captcha

    def state(self) -> dict[str, Any]:
        process, device = self.server(), self.device
        return {
            "status": process.desk.public(),
            "device": device.status() if device.powered and device.hsm_commands else None,
            "exited": process.exited,
            "plugged": self._host.plugged,
            "powered": device.powered,
            "card_inserted": device.card.inserted,
            "waiting_for_approval": device.prompt and device.prompt.subject,
            "policy": device.hsm
            and {k: v for k, v in device.hsm.policy.saved().items() if k != "boot_to_hsm"},
            "descriptor": self.descriptor(),
            "users": {name: user.mode for name, user in device.users.items()},
            "captcha": self.captcha,
            "time": self.clock.time(),
            "broadcasts": [raw.hex() for raw in self.broadcasts],
            "faults": [armed.public() for armed in self.faults.armed],
            "errors": [repr(error) for error in self.errors],
        }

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

    # Events

    def advance(self, seconds: float) -> None:
        if not 0 <= seconds <= 1e9:
            raise ValueError("seconds must be from 0 to 1,000,000,000")
        link = self.server().link
        self.clock.advance(seconds)
        link.catch_up()

    def approve(self) -> None:
        self._answer(approve=True)

    def refuse(self) -> None:
        self._answer(approve=False)

    def local_code(self, code: str | None = None) -> None:
        """Type a code on the keypad: by default the right one for the uploaded PSBT."""
        code = self.server().desk.local_code if code is None else code
        if code is None:
            raise ValueError("no code was given, and the status shows none")
        if not (len(code) == 6 and code.isascii() and code.isdigit()):
            raise ValueError("a code is six digits")
        self.device.type_code(code)

    def eject_sd(self) -> None:
        self.device.card.inserted = False

    def insert_sd(self) -> None:
        self.device.card.inserted = True

    def hsm_commands(self, enabled: bool) -> None:
        self.device.hsm_commands = enabled

    def unplug(self) -> None:
        """Cut the data lines; the device keeps its power. The server finds out when it next asks."""
        self.server()
        self._host.plugged = False
        self._changes.notify()

    def plug(self) -> None:
        """The server finds the device at its next retry, at most 10 seconds later."""
        if not self._host.plugged:
            self.server().link.lose()
            self._host.plugged = True

    def reboot(self, approve: bool = True) -> None:
        """Power-cycle the device and enter the PIN; with `approve`, also start the saved policy."""
        link = self.server().link
        link.lose()
        self.device.power_cycle()
        link.connect()
        if approve:
            self._answer(approve=True)
            link.poll()

    def restart_bunker(self) -> None:
        self.server().exit("restarted")
        self._process = Process(self._host, strict=True)

    def _answer(self, *, approve: bool) -> None:
        self.server()
        self.device.answer(approve=approve)
        self._changes.notify()

    def _broadcast(self, transaction: bytes) -> str:
        self.broadcasts.append(transaction)
        return txid_of(transaction)[::-1].hex()

    def _cause(self, fault: Fault) -> None:
        """The faults that act on the world rather than on one connection."""
        process = self.server()
        match fault:
            case Fault.FOREIGN_UPLOAD:
                process.desk.load_psbt(self.psbt(1))
            case Fault.FOREIGN_CREDENTIAL if self.settings.users:
                name, user = next(iter(self.settings.users.items()))
                slot = process.desk.slots[-1]
                slot.name = name
                slot.offer(
                    self.totp_step, user.secret if user.mode == "password" else self.code(name)
                )
            case Fault.FLAPPING_DEVICE:
                self.unplug()
                self.plug()
            case Fault.EXPIRED_SESSION:
                process.sessions.forget_all()
        self._changes.notify()
