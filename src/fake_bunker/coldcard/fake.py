"""The fake Coldcard as tests hold it: the device, a test wallet, and what a person can do to it.

`fake-coldcard` puts it behind the USB protocol. `FakeBunker` extends it with CKBunker.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from random import Random
from threading import RLock
from typing import Any, Unpack, get_args

from coldcard_model import MAX_REFUSALS, DeviceError

from ..builders.accounts import (
    DescriptorAccount,
    SingleForm,
    multisig_descriptor,
    single_descriptor,
)
from ..builders.psbts import Payment, Shape, build_psbt
from ..clock import Clock, VirtualClock
from .settings import DeviceSettings, DeviceSetup, build_device, checked

TOTP_SECONDS = 30
_KEPT_ERRORS = 1000
_LONGEST_ADVANCE = 1_000_000_000


class FakeColdcard:
    """By default: the public test wallet on testnet, the user `alice`, and the two-tier policy.

    Raises SetupError if the settings make no device.
    """

    def __init__(
        self,
        *,
        clock: Clock | None = None,
        random: Random | None = None,
        **setup: Unpack[DeviceSetup],
    ) -> None:
        self.clock = clock or VirtualClock()
        self.random = random or Random(0)
        self.errors: deque[Exception] = deque(maxlen=_KEPT_ERRORS)
        """Defects of the fake, and uses of what it does not model."""
        self.lock = RLock()
        """Held while the device runs a command or an event, which may be in another thread."""
        self.watchers: list[Callable[[], None]] = []
        """Called after each event and reset."""
        self._first_settings = checked(setup, DeviceSettings)
        self._start(self._first_settings)

    def reset(self, device: Mapping[str, Any] | None = None) -> None:
        """Start afresh. A key left out of `device` keeps the value that the fake was made with.

        Raises SetupError, and then changes nothing.
        """
        self._start(checked(device or {}, DeviceSettings, self._first_settings))

    def _start(self, settings: DeviceSettings) -> None:
        self.device = build_device(settings, self.clock.monotonic, self.random)
        self.settings = settings
        self.plugged = True
        self.errors.clear()
        self._tell_watchers()

    def raise_errors(self) -> None:
        """Raise what is in `errors`, if anything, as an ExceptionGroup."""
        if self.errors:
            raise ExceptionGroup("errors inside the fake", list(self.errors))

    # The test wallet

    def descriptor(self, wallet: SingleForm | str = "p2wpkh") -> str:
        """The descriptor of a single-key script type, or of an enrolled multisig wallet."""
        for enrolled in self.device.wallets:
            if enrolled.name == wallet:
                return multisig_descriptor(enrolled)
        forms: tuple[SingleForm, ...] = get_args(SingleForm)
        for form in forms:
            if form == wallet:
                return single_descriptor(self.device.keys, self.device.chain, form)
        raise ValueError(
            f"wallet {wallet!r} is not {', '.join(forms)} or an enrolled multisig wallet"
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
        account = DescriptorAccount(self.descriptor(wallet))
        return build_psbt(account, sats, inputs=inputs, random=self.random, **shape)

    @property
    def totp_step(self) -> int:
        """The TOTP step of the fake's clock."""
        return int(self.clock.time() // TOTP_SECONDS)

    def code(self, user: str = "alice") -> str:
        """The user's current TOTP code, or next HOTP code."""
        known = self.device.users.get(user)
        if known is None or known.mode == "password":
            raise ValueError(f"the device has no TOTP or HOTP user {user!r}")
        if known.mode == "totp":
            return known.code(self.totp_step)
        return known.code(known.counter + 1)

    def state(self) -> dict[str, Any]:
        """What `GET /_fake/state` answers. Looking uses no USB command."""
        device = self.device
        status = None
        with self.lock, suppress(DeviceError):  # its HSM commands may be switched off
            if device.powered:
                status = device.status()
        policy = None
        if device.hsm:
            policy = dict(device.hsm.policy.saved())
            policy.pop("boot_to_hsm", None)  # it is a secret
        prompt = device.prompt
        return {
            "device": status,
            "firmware": device.firmware.release,
            "hardware": device.firmware.hardware,
            "chain": device.chain,
            "plugged": self.plugged,
            "powered": device.powered,
            "card_inserted": device.card.inserted,
            "waiting_for_approval": prompt and prompt.subject,
            "screen": prompt and prompt.describe(),
            "trouble": list(self._trouble()),
            "policy": policy,
            "descriptor": self.descriptor(),
            "users": {name: user.mode for name, user in device.users.items()},
            "time": self.clock.time(),
            "errors": [repr(error) for error in self.errors],
        }

    def _trouble(self) -> Iterator[dict[str, str]]:
        if not self.device.powered:
            what = "The Coldcard has shut down."
            if self.device.is_shutting_down:
                what = f"The Coldcard shut itself down after {MAX_REFUSALS} refusals."
            yield {"id": "shut_down", "what": what, "recovery": "Reboot it."}
        if not self.plugged:
            yield {
                "id": "unplugged",
                "what": "The Coldcard is unplugged.",
                "recovery": "Plug it in.",
            }

    # Events

    def advance(self, seconds: float) -> None:
        """Let time pass at once."""
        if not 0 <= seconds <= _LONGEST_ADVANCE:
            raise ValueError(f"seconds must be from 0 to {_LONGEST_ADVANCE:,}")
        with self.event():
            self.clock.advance(seconds)

    def approve(self) -> None:
        """The person at the device presses OK."""
        with self.event():
            self.device.answer(approve=True)

    def refuse(self) -> None:
        """The person at the device presses X."""
        with self.event():
            self.device.answer(approve=False)

    def local_code(self, code: str | None = None) -> None:
        """Type a code on the keypad: by default the right one for the next PSBT to be signed."""
        if code is not None and not (len(code) == 6 and code.isascii() and code.isdigit()):
            raise ValueError("a code is six digits")
        if code is None and not self.device.asks_for_local_code:
            raise ValueError("no code was given, and no running rule has local_conf")
        with self.event():
            self.device.type_code(code)

    def eject_sd(self) -> None:
        """Take the MicroSD card out."""
        self.device.card.inserted = False

    def insert_sd(self) -> None:
        """Put the MicroSD card back."""
        self.device.card.inserted = True

    def hsm_commands(self, enabled: bool) -> None:
        """Set the menu switch without which the device takes no HSM or user command."""
        self.device.hsm_commands = enabled

    def unplug(self) -> None:
        """Cut the data lines; the device keeps its power. A host finds out when it next asks."""
        with self.event():
            self.plugged = False

    def plug(self) -> None:
        """Connect the data lines again."""
        with self.event():
            self.plugged = True

    def reboot(self, approve: bool = True) -> None:
        """Power-cycle the device and enter the PIN; with `approve`, also start the saved policy."""
        with self.event():
            self.device.power_cycle()
            if approve:
                self.device.answer(approve=True)

    @contextmanager
    def event(self) -> Iterator[None]:
        """Hold this around a change to the device, so that whatever serves it keeps up."""
        self._before_event()
        with self.lock:
            yield
        self._after_event()
        self._tell_watchers()

    def _tell_watchers(self) -> None:
        for watcher in tuple(self.watchers):
            watcher()

    def _before_event(self) -> None:
        """For a subclass that must bring its timers up to the clock first."""

    def _after_event(self) -> None:
        """For a subclass that must wake whoever waits for the device."""
