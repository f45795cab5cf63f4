"""The device's commands: the one set behind both the fake CKBunker and the USB protocol.

A command answers, or raises DeviceError, Busy or NotModelled. One that needs approval gives a
`Prompt`, which the policy has already decided in HSM mode, and the person decides otherwise.
"""

import json
from base64 import b32encode, b64encode
from collections.abc import Callable, Sequence
from functools import reduce
from hashlib import sha256
from operator import xor
from typing import Any

from ..bitcoin import messages, paths
from ..bitcoin.chain import Form, address_of, locking_script
from ..bitcoin.enrolment import enrol, read_wallet
from ..bitcoin.keys import Origin
from ..bitcoin.multisig import Wallet, multisig_address
from ..errors import NotModelled, Problem, Refused
from ..firmware.problems import CommandProblem
from ..firmware.usb_profiles import UsbProblem
from ..policy.policy import Json
from ..review import story
from ..review.findings import Review
from ..review.review import EnrolmentNeeded, review_psbt
from . import signing
from .hsm import Hsm
from .prompt import Prompt
from .state import DeviceState
from .users import Mode, Offer, local_code, password_key

_PSBT_MAGIC = b"psbt\xff"
_SHORTEST_PSBT = 51
_SECRET_SIZES = {"totp": (10, 20), "hotp": (10, 20), "password": (32,)}
_PICKED_SECRET_SIZE = 10


class Coldcard(DeviceState):
    """A Coldcard that has a seed and is past its PIN."""

    # Signatures

    @property
    def psbt_sizes(self) -> range:
        """The sizes of the PSBTs that it will look at."""
        return range(_SHORTEST_PSBT, self.firmware.usb.max_psbt + 1)

    def check_upload(self, offset: int, block: bytes, size: int) -> None:
        """In HSM mode a file, of which this is one block, must be a PSBT."""
        if self.hsm:
            is_psbt = offset > 0 or block.startswith(_PSBT_MAGIC)
            self._require(
                is_psbt and size <= self.firmware.usb.max_psbt, UsbProblem.UPLOAD_IS_NO_PSBT
            )

    def preview(self, psbt: bytes, *, signed: bool = False) -> str:
        """What the screen would show. With `signed`, the master key's signature follows it."""
        text = story.tell(self._review(psbt))
        if signed:
            signature = messages.sign(self.keys, (), text.encode(), Form.P2PKH, self.firmware)
            text += f"{b64encode(signature).decode()}\n"
        return text

    def sign_psbt(self, psbt: bytes, *, finalize: bool = False) -> Prompt[bytes]:
        """The result is the signed PSBT or, with `finalize`, the transaction."""
        found = self._review(psbt)
        prompt = Prompt(
            "transaction",
            lambda: signing.sign(found, self.keys, finalize=finalize, random=self._random),
            lambda: story.tell(found).strip(),
        )
        prompt.sats = found.sats_sent
        self._ask(prompt, lambda hsm: self._judge(hsm, prompt, found, sha256(psbt).digest()))
        return prompt

    def check_message(self, text: str, path: str) -> str:
        """Raise the error for a bad text or path, or give the path in its usual spelling."""
        if self.firmware.usb.checks_message_first:  # which also looks at the path first
            paths.normalise(path, self.firmware)
        messages.check_text(text, self.firmware)
        return paths.normalise(path, self.firmware)

    def sign_message(
        self, text: str, path: str, *, form: Form = Form.P2WPKH
    ) -> Prompt[tuple[bytes, str]]:
        """The result is the signature and the address."""
        if not self.firmware.usb.checks_message_first:
            self.require_idle()
        path = self.check_message(text, path)
        self.require_idle()
        address = self._address(path, form)

        def sign() -> tuple[bytes, str]:
            key = paths.parse(path)
            return messages.sign(self.keys, key, text.encode(), form, self.firmware), address

        prompt = Prompt("message", sign, lambda: f"{text}\n\nwith the key of {address} at {path}")
        self._ask(prompt, lambda hsm: hsm.approve_message(text, path, address))
        return prompt

    def _review(self, psbt: bytes) -> Review:
        self.require_idle(but="transaction")
        self._require(len(psbt) in self.psbt_sizes, UsbProblem.BAD_LENGTH)
        self._show(None)
        try:
            return review_psbt(
                psbt,
                self.keys.fingerprint,
                self.chain,
                self.wallets,
                self._history,
                firmware=self.firmware,
            )
        except EnrolmentNeeded:
            if self.hsm:
                raise
            raise NotModelled("enrolling a multisig wallet from a PSBT") from None

    def _ask(self, prompt: Prompt[Any], decide: Callable[[Hsm], None]) -> None:
        if not self.hsm:
            self.prompt = prompt
            return
        try:
            decide(self.hsm)
        except Refused as refusal:
            prompt.refusal = self.hsm.last_refusal
            prompt.dismiss(refusal)
        else:
            prompt.approve()

    def _judge(self, hsm: Hsm, prompt: Prompt[bytes], found: Review, digest: bytes) -> None:
        if self._types_right_code:
            self._types_right_code = False
            hsm.typed_code = local_code(digest, hsm.next_local_code)
        try:
            hsm.approve_transaction(found, digest)
        finally:
            prompt.rule = hsm.last_rule
            prompt.users = hsm.last_users

    # Keys and addresses

    def xpub(self, path: str) -> str:
        """In HSM mode, only the master key's and those in `share_xpubs`."""
        path = paths.normalise(path, self.firmware)
        if self.hsm:
            self._require(self.hsm.policy.shares_xpub(path), UsbProblem.FORBIDDEN_IN_HSM_MODE)
        return self.keys.xpub(paths.parse(path), self.chain)

    def show_address(self, path: str, form: Form) -> str:
        """A single key's address. In HSM mode, only those in `share_addrs`."""
        self._require(form is not Form.P2PK, UsbProblem.UNKNOWN_ADDRESS_FORMAT)
        path = paths.normalise(path, self.firmware)
        if self.hsm:
            self._require(self.hsm.policy.shares_address(path), UsbProblem.FORBIDDEN_IN_HSM_MODE)
        if form is Form.P2TR and not self.firmware.psbt.spends_taproot:
            raise self.firmware.error(UsbProblem.UNEXPLAINED, file="chains.py")
        return self._display(self._address(path, form))

    def _address(self, path: str, form: Form) -> str:
        script = locking_script(form, self.keys.pubkey(paths.parse(path)))
        return str(address_of(script, self.chain))

    def _display(self, address: str) -> str:
        if not self.hsm:  # it stays on the screen until a key is pressed
            self._show(Prompt("address", str, lambda: address))
        return address

    # Multisig wallets

    def require_shared_multisig_addresses(self) -> None:
        """In HSM mode, `share_addrs` must allow them."""
        if self.hsm:
            shared = self.hsm.policy.shares_multisig_addresses
            self._require(shared, UsbProblem.FORBIDDEN_IN_HSM_MODE)

    def show_multisig_address(
        self, threshold: int, origins: Sequence[Origin], script: bytes, form: Form
    ) -> str:
        """The address of a script, if an enrolled wallet made it from keys with these origins."""
        self.require_shared_multisig_addresses()
        address = multisig_address(
            self.wallets, threshold, origins, script, form, self.chain, self.firmware
        )
        return self._display(address)

    def show_wallet_address(self, wallet: Wallet, change: bool, index: int) -> str:
        """An enrolled wallet's address by its place."""
        self.require_shared_multisig_addresses()
        return self._display(wallet.address(change, index, self.chain))

    def wallet_named(self, name: str) -> Wallet:
        """An enrolled wallet."""
        for wallet in self.wallets:
            if wallet.name == name:
                return wallet
        raise self.firmware.error(UsbProblem.UNKNOWN_WALLET)

    def has_wallet(self, quorum: tuple[int, int], fingerprint_xor: bytes) -> bool:
        """Whether a wallet has this quorum, and fingerprints whose exclusive or is this."""
        for wallet in self.wallets:
            marks = [int.from_bytes(key.origin.fingerprint) for key in wallet.descriptor.keys]
            if wallet.quorum == quorum and reduce(xor, marks) == int.from_bytes(fingerprint_xor):
                return True
        return False

    def propose_wallet(self, file: str) -> Prompt[None]:
        """Put the wallet in a set-up file or descriptor on the screen, to be enrolled."""
        self._require(not self.hsm, UsbProblem.FORBIDDEN_IN_HSM_MODE)
        self._show(None)
        wallet = read_wallet(file, self.keys, self.chain, self.firmware, self.wallets)

        def save() -> None:
            self.wallets = enrol(self.wallets, wallet, self.firmware)

        self.prompt = Prompt("wallet", save, lambda: f"Enrol {wallet.name}?\n\n{wallet.descriptor}")
        return self.prompt

    def propose_deletion(self, wallet: Wallet) -> None:
        """Ask the person whether to forget an enrolled wallet."""
        self._require(not self.hsm, UsbProblem.FORBIDDEN_IN_HSM_MODE)

        def forget() -> None:
            self.wallets = [each for each in self.wallets if each is not wallet]

        self._show(Prompt("wallet", forget, lambda: f"Delete the wallet {wallet.name}?"))

    # HSM mode and its users

    def status(self) -> Json:
        """The HSM status, in or out of HSM mode."""
        self._require_hsm_commands()
        if self.hsm:
            return {"active": True, "chain": self.chain} | self.hsm.status()
        status = {
            "active": False,
            "chain": self.chain,
            "policy_available": self._saved_policy is not None,
            "users": sorted(self.users),
            "wallets": [wallet.name for wallet in self.wallets],
        }
        if self.prompt and self.prompt.subject == "policy":
            status["approval_wait"] = True
        return status

    def start_hsm(self, file: bytes | None) -> None:
        """Put the policy in a file, or with None the saved one, on the screen."""
        self._require_setup()
        self._offer_policy(file)

    def propose_policy(self, document: Json | None) -> None:
        """Upload a policy, unless it is None, and start HSM mode."""
        if document is None:
            return self.start_hsm(None)
        file = json.dumps(document).encode()
        if self.firmware.usb.guards_files:
            self.require_idle(but="transaction")
        self.check_upload(0, file, len(file))
        return self.start_hsm(file)

    def read_locker(self) -> bytes:
        """The storage locker. Each read counts against `allow_sl`."""
        self._require_hsm_commands()
        if not self.hsm:
            raise self.firmware.error(UsbProblem.NEEDS_HSM_MODE)
        self.hsm.count_locker_read()
        return self._locker

    def offer_credential(self, name: str, token: bytes, step: int) -> str | None:
        """In HSM mode it waits for the next PSBT. Otherwise this gives what is wrong with it."""
        self._require_hsm_commands()
        if self.hsm:
            self.hsm.offer(name, Offer(token, step))
            return None
        problem = self.users.problem_with(name, Offer(token, step), bytes(32))  # it is used up
        return problem and self.firmware.word(problem)

    def create_user(self, name: str, mode: Mode, secret: bytes) -> str:
        """Gives the secret that the device picked for an empty one, and otherwise nothing."""
        self._require_setup()
        picked = ""
        if not secret:
            self._require(self.firmware.usb.picks_secrets, CommandProblem.NO_SECRET)
            secret = self._random.randbytes(_PICKED_SECRET_SIZE)
            picked = b32encode(secret).decode()
            if mode == "password":
                picked = picked.lower()
                secret = password_key(picked, self.serial)
        if len(secret) not in _SECRET_SIZES[mode]:
            raise self.firmware.error(UsbProblem.UNEXPLAINED, file="users.py")
        self.users.create(name, mode, secret)
        return picked

    def delete_user(self, name: str) -> None:
        """An unknown name is no error."""
        self._require_setup()
        self.users.pop(name, None)

    def _require_hsm_commands(self) -> None:
        if self.firmware.has_hsm_switch:
            self._require(self.hsm_commands, UsbProblem.HSM_SWITCH_OFF)

    def _require_setup(self) -> None:
        self._require(not self.hsm, UsbProblem.FORBIDDEN_IN_HSM_MODE)
        self._require_hsm_commands()

    def _require(self, condition: bool, problem: Problem) -> None:
        if not condition:
            raise self.firmware.error(problem)
