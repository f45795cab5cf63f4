"""The device as a whole: its USB commands, its keypad and its power."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from random import Random
from typing import Any, TypeVar

from ..bitcoin import messages, paths
from ..bitcoin.chain import Chain, Form, address_of, locking_script
from ..bitcoin.keys import Keyring
from ..bitcoin.multisig import Wallet
from ..errors import Busy, DeviceError, NotModelled, PolicyError, Refused
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..policy.loader import load_policy
from ..policy.policy import Json, Policy
from ..review import story
from ..review.findings import Review
from ..review.history import AmountHistory
from ..review.review import EnrolmentNeeded, review
from . import signing
from .audit import AuditEntry, Card
from .hsm import MAX_REFUSALS, Hsm
from .prompt import Prompt
from .users import Mode, Offer, Users, local_code

Result = TypeVar("Result")

_MAX_PSBT = 2 * 1024 * 1024
_MAX_ERROR_TEXT = 80
_ESCAPE_SECONDS = 60


class Coldcard:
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
        self.keys, self.chain, self.serial, self.wallets = keys, chain, serial, wallets
        self.users = Users()
        self.card = Card()
        self.hsm: Hsm | None = None
        self.prompt: Prompt[Any] | None = None
        """What is on the screen, waiting for the person."""
        self.powered = True
        self.hsm_commands = True
        """The menu switch without which the device takes no HSM or user command."""
        self._ticks, self._random = ticks, random
        self._history = AmountHistory()
        self._saved_policy: Policy | None = None
        self._locker = b""
        self._types_right_code = False

    @property
    def fingerprint(self) -> str:
        return self.keys.fingerprint.hex().upper()

    @property
    def audit_log(self) -> list[AuditEntry]:
        return list(self.card.entries)

    # USB commands

    def status(self) -> Json:
        self._require_hsm_commands()
        if self.hsm:
            return {"active": True, "chain": self.chain} | self.hsm.status()
        return {
            "active": False,
            "chain": self.chain,
            "policy_available": self._saved_policy is not None,
            "users": sorted(self.users),
            "wallets": [wallet.name for wallet in self.wallets],
        } | ({"approval_wait": True} if self.prompt and self.prompt.subject == "policy" else {})

    def offer_credential(self, name: str, token: bytes, step: int) -> None:
        self._require_hsm_commands()
        if self.hsm:
            self.hsm.offer(name, Offer(token, step))
        else:  # a dry run, which still uses the code up
            self.users.problem_with(name, Offer(token, step), bytes(32))

    def preview(self, psbt: bytes) -> str:
        return story.tell(self._review(psbt))

    def sign_psbt(self, psbt: bytes, *, finalize: bool = False) -> Prompt[bytes]:
        found = self._review(psbt)
        prompt = Prompt(
            "transaction", lambda: signing.sign(found, self.keys, self._history, finalize=finalize)
        )
        return self._ask(prompt, lambda hsm: self._judge(hsm, found, sha256(psbt).digest()))

    def _judge(self, hsm: Hsm, found: Review, digest: bytes) -> None:
        if self._types_right_code:
            self._types_right_code = False
            hsm.typed_code = local_code(digest, hsm.status().get("next_local_code", ""))
        hsm.approve_transaction(found, digest)

    def sign_message(
        self, text: str, path: str, *, segwit: bool = True
    ) -> Prompt[tuple[bytes, str]]:
        """The result is the signature and the address."""
        self._require_idle()
        messages.check_text(text, self.firmware)
        path, form = paths.normalise(path, self.firmware), Form.P2WPKH if segwit else Form.P2PKH
        indexes = paths.parse(path)
        address = str(address_of(locking_script(form, self.keys.pubkey(indexes)), self.chain))
        prompt = Prompt(
            "message",
            lambda: (
                messages.sign(self.keys, indexes, text.encode(), form, self.firmware),
                address,
            ),
        )
        return self._ask(prompt, lambda hsm: hsm.approve_message(text, path, address))

    def read_locker(self) -> bytes:
        self._require_hsm_commands()
        if not self.hsm:
            raise DeviceError("need hsm")
        self.hsm.count_locker_read()
        return self._locker

    def shares_xpub(self, path: str) -> bool:
        path = paths.normalise(path, self.firmware)
        return not self.hsm or path == "m" or paths.allowed(path, self.hsm.policy.share_xpubs)

    def shares_address(self, path: str) -> bool:
        """`path` may be the word `p2sh`, for any multisig address."""
        if not self.hsm:
            return True
        patterns = self.hsm.policy.share_addrs
        return (
            "p2sh" in patterns
            if path == "p2sh"
            else paths.allowed(paths.normalise(path, self.firmware), patterns)
        )

    def create_user(self, name: str, mode: Mode, secret: bytes) -> None:
        self._require_setup()
        self.users.create(name, mode, secret)

    def delete_user(self, name: str) -> None:
        self._require_setup()
        self.users.pop(name, None)

    def propose_policy(self, document: Json | None) -> None:
        """Put a new policy, or with None the saved one, on the screen."""
        if document is not None:
            if self.hsm:
                raise DeviceError("psbt")  # the upload fails first: in HSM mode it must be a PSBT
            self._require_idle(but="transaction")
        self._require_setup()
        self._clear_screen()
        saved = self._saved_policy.saved() if self._saved_policy else None
        if document is None and saved is None:
            raise DeviceError("No existing policy")
        try:
            policy = self.load(saved if document is None else document)
        except PolicyError as error:
            # The firmware names a source line here. Its width decides where the text is cut.
            place = "utils.py:000" if str(error).startswith("bad address") else "hsm.py:000"
            text = f"HSM Policy invalid: {place}: {error}".encode(errors="replace")[
                :_MAX_ERROR_TEXT
            ]
            raise DeviceError(text.decode(errors="ignore")) from None
        self.prompt = Prompt("policy", lambda: self.activate(policy, new=document is not None))

    # The keypad and the power

    def answer(self, *, approve: bool) -> None:
        """Press OK or X. With nothing on the screen, nothing happens."""
        prompt, self.prompt = self.prompt, None
        if prompt and approve:
            prompt.approve()
        elif prompt:
            prompt.dismiss(Refused())

    @property
    def asks_for_local_code(self) -> bool:
        """Whether a running rule wants a code from the keypad."""
        return self.hsm is not None and any(rule.local_conf for rule in self.hsm.policy.rules)

    def type_code(self, code: str | None) -> None:
        """Type six digits. None stands for the right ones for whichever PSBT comes next."""
        self._types_right_code = code is None
        if self.hsm and code is not None:
            self.hsm.typed_code = code
            if code == self.hsm.policy.boot_to_hsm and self.hsm.uptime < _ESCAPE_SECONDS:
                self.hsm = None

    def settle(self) -> None:
        """Let a moment pass after an answer: that is when the hundredth refusal shuts the device down."""
        if self.hsm and self.hsm.refusals >= MAX_REFUSALS:
            self.powered = False

    def power_cycle(self) -> None:
        """Up to the PIN. A saved policy is then on the screen or, with `boot_to_hsm`, running."""
        self.hsm, self.powered = None, True
        self._types_right_code = False
        self._clear_screen()
        self._history.power_cycle()
        if self._saved_policy is None:
            return
        self.hsm_commands = True
        try:
            self.propose_policy(None)
        except DeviceError:  # a user or wallet that it names is gone
            self.powered = not self._saved_policy.boot_to_hsm
            return
        if self._saved_policy.boot_to_hsm:
            self.answer(approve=True)

    def load(self, document: object) -> Policy:
        return load_policy(
            document, self.users, [wallet.name for wallet in self.wallets], self.firmware
        )

    def activate(self, policy: Policy, *, new: bool = True) -> Hsm:
        self.hsm = Hsm(
            policy, self.chain, self.users, self.card, self._ticks, self._random, self.firmware
        )
        self._saved_policy = policy if new else self._saved_policy
        if policy.set_sl:
            self._locker = policy.set_sl.encode()
        if policy.boot_to_hsm and not new:  # or a reboot would be a way to refill the budgets
            for index, rule in enumerate(policy.rules):
                if rule.per_period:
                    self.hsm.spend(index, rule.per_period)
        return self.hsm

    def _review(self, psbt: bytes) -> Review:
        self._require_idle(but="transaction")
        if not 50 < len(psbt) <= _MAX_PSBT:
            raise DeviceError("badlen")
        self._clear_screen()
        try:
            return review(psbt, self.keys.fingerprint, self.chain, self.wallets, self._history)
        except EnrolmentNeeded:
            if self.hsm:
                raise
            raise NotModelled("enrolling a multisig wallet from a PSBT") from None

    def _ask(self, prompt: Prompt[Result], decide: Callable[[Hsm], None]) -> Prompt[Result]:
        if not self.hsm:
            self.prompt = prompt
            return prompt
        try:
            decide(self.hsm)
        except Refused:
            prompt.dismiss(Refused())
        else:
            prompt.approve()
        return prompt

    def _clear_screen(self) -> None:
        if self.prompt:
            self.prompt.dismiss(DeviceError("No active request"))
            self.prompt = None

    def _require_idle(self, but: str = "") -> None:
        self.settle()
        if not self.powered:
            raise DeviceError("the device has shut down")
        if self.prompt and self.prompt.subject != but:
            raise Busy

    def _require_hsm_commands(self) -> None:
        if not self.hsm_commands:
            raise DeviceError("HSM commands disabled")

    def _require_setup(self) -> None:
        if self.hsm:
            raise DeviceError("Not allowed in HSM mode")
        self._require_hsm_commands()
