"""The device as the person in front of it knows it: its screen, its keypad and its power.

The seed, users, wallets, saved policy and storage locker outlast a power cycle. HSM mode, with its
counters and budgets, and whatever is on the screen do not.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NoReturn

from ..bitcoin.chain import Chain
from ..bitcoin.keys import Keyring
from ..bitcoin.multisig import Wallet
from ..errors import Busy, DeviceError, PolicyError, Refused
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.micropython import read_json
from ..firmware.usb_profiles import UsbProblem
from ..policy.loader import load_policy
from ..policy.policy import Policy
from ..policy.summary import summarise
from ..review.history import AmountHistory
from .audit import AuditEntry, Card
from .hsm import MAX_REFUSALS, Hsm
from .prompt import Prompt, Subject
from .users import Users

_ESCAPE_SECONDS = 60
LONGEST_ERROR = 80


class DeviceState:
    """`ticks` is a monotonic clock in seconds. `Coldcard` adds the commands."""

    def __init__(
        self,
        keys: Keyring,
        chain: Chain,
        serial: str,
        wallets: Sequence[Wallet],
        ticks: Callable[[], float],
        random: Random,
        firmware: Firmware = DEFAULT_FIRMWARE,
    ) -> None:
        self.firmware = firmware
        self.keys = keys
        self.chain = chain
        self.serial = serial
        self.wallets = wallets
        self.users = Users(firmware)
        self.card = Card()
        self.hsm: Hsm | None = None
        self.prompt: Prompt[Any] | None = None
        """What is on the screen, waiting for the person."""
        self.powered = True
        self.boots = 1
        """How often it has been powered up."""
        self.hsm_commands = True
        """The menu switch without which it takes no HSM or user command. The Mk3 has none."""
        self._ticks = ticks
        self._booted = ticks()
        self._random = random
        self._history = AmountHistory()
        self._saved_policy: Policy | None = None
        self._locker = b""
        self._types_right_code = False

    @property
    def fingerprint(self) -> str:
        """The master key's, as the device shows it."""
        return self.keys.fingerprint.hex().upper()

    @property
    def audit_log(self) -> list[AuditEntry]:
        """The latest entries on the MicroSD card."""
        return list(self.card.entries)

    # The screen and the keypad

    def require_idle(self, but: Subject | None = None) -> None:
        """Raise Busy if the screen holds a request, unless it is of a kind that gives way."""
        self.settle()
        if not self.powered:
            raise DeviceError("the device has shut down")
        if self.prompt and self.prompt.subject != but:
            raise Busy

    def answer(self, *, approve: bool) -> None:
        """Press OK or X. With nothing on the screen, nothing happens."""
        prompt = self.prompt
        self.prompt = None
        if prompt and approve:
            prompt.approve()
        elif prompt:
            prompt.dismiss(Refused())

    @property
    def asks_for_local_code(self) -> bool:
        """Whether a running rule wants a code from the keypad."""
        return self.hsm is not None and any(rule.local_conf for rule in self.hsm.policy.rules)

    @property
    def has_typed_code(self) -> bool:
        """Whether a code waits for the next PSBT."""
        return self.hsm is not None and bool(self._types_right_code or self.hsm.typed_code)

    def type_code(self, code: str | None) -> None:
        """Type six digits. None stands for the right ones for whichever PSBT comes next."""
        self._types_right_code = code is None
        if self.hsm and code is not None:
            self.hsm.typed_code = code
            if code == self.hsm.policy.boot_to_hsm and self.hsm.uptime < _ESCAPE_SECONDS:
                self.hsm = None

    def _show(self, prompt: Prompt[Any] | None) -> None:
        if self.prompt:
            self.prompt.dismiss(self.firmware.error(UsbProblem.NO_REQUEST))
        self.prompt = prompt

    # The power

    @property
    def is_shutting_down(self) -> bool:
        """Whether it has made its hundredth refusal."""
        return self.hsm is not None and self.hsm.refusals >= MAX_REFUSALS

    def settle(self) -> None:
        """Let a moment pass after an answer: that is when the hundredth refusal shuts it down."""
        if self.is_shutting_down:
            self.shut_down()

    def shut_down(self) -> None:
        """It answers nothing more until a power cycle."""
        self.powered = False

    def power_cycle(self) -> None:
        """Up to the PIN. A saved policy is then on the screen or, with `boot_to_hsm`, running."""
        self.hsm = None
        self.powered = True
        self.boots += 1
        self._booted = self._ticks()
        self._types_right_code = False
        self._show(None)
        self._history.power_cycle()
        if self._saved_policy is None:
            return
        self.hsm_commands = True
        try:
            self._offer_policy(None)
        except DeviceError:  # a user or wallet that it names is gone
            self.powered = not self._saved_policy.boot_to_hsm
            return
        if self._saved_policy.boot_to_hsm:
            self.answer(approve=True)

    # Entering HSM mode

    def load(self, document: object) -> Policy:
        """A policy, checked against this device's users and wallets. Raises PolicyError."""
        names = [wallet.name for wallet in self.wallets]
        return load_policy(document, self.users, names, self.firmware)

    def activate(self, policy: Policy, *, new: bool = True) -> Hsm:
        """Enter HSM mode. A `new` policy is also saved."""
        self.hsm = Hsm(policy, self.chain, self.users, self.card, self._uptime, self._random)
        if new:
            self._saved_policy = policy
        if policy.set_sl:
            self._locker = policy.set_sl.encode()
        if policy.boot_to_hsm and not new:  # or a reboot would be a way to refill the budgets
            self.hsm.exhaust_budgets()
        return self.hsm

    def _uptime(self) -> float:
        return self._ticks() - self._booted

    def _offer_policy(self, file: bytes | None) -> None:
        """Put the policy in a file, or with None the saved one, on the screen."""
        self._show(None)
        if file is not None:
            document = self._parse_policy(file)
        elif self._saved_policy:
            document = read_json(self._saved_policy.saved_text())
        else:
            raise self.firmware.error(UsbProblem.NO_SAVED_POLICY)
        try:
            policy = self.load(document)
        except PolicyError as error:
            self._reject_policy(error.source_file, str(error))
        self.prompt = Prompt(
            "policy",
            lambda: self.activate(policy, new=file is not None),
            lambda: summarise(policy, self.chain).strip(),
        )

    def _parse_policy(self, file: bytes) -> dict[str, Any]:
        try:
            document = read_json(file)
        except (ValueError, RecursionError):
            self._reject_policy("hsm_ux.py", self.firmware.word(UsbProblem.POLICY_IS_NO_JSON))
        if not isinstance(document, dict):
            reason = self.firmware.word(
                UsbProblem.POLICY_IS_NO_OBJECT, kind=type(document).__name__
            )
            self._reject_policy("hsm_ux.py", reason)
        return document

    def _reject_policy(self, source_file: str, reason: str) -> NoReturn:
        text = self.firmware.word(UsbProblem.INVALID_POLICY, file=source_file, reason=reason)
        cut = text.encode(errors="replace")[:LONGEST_ERROR].decode(errors="ignore")
        raise DeviceError(cut, UsbProblem.INVALID_POLICY, {"reason": reason}) from None
