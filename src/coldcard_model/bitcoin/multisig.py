"""Enrolled multisig wallets, and whether a script or an address belongs to one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import DeviceError
from ..firmware import Firmware
from ..firmware.psbt_problems import ScriptProblem
from . import paths
from .chain import OP_1, Chain, Form, address_of, locking_script
from .descriptors import AccountKey, Descriptor, checksum
from .keys import Origin
from .psbt import MAX_SIGNERS

_OP_CHECKMULTISIG = 0xAE
_PUSHED_KEY = 34


class ScriptMismatch(Exception):
    """A script is not the wallet's. The error that the device gives for that quotes this."""

    def __init__(self, problem: ScriptProblem, **fields: Any) -> None:
        super().__init__(problem.name)
        self.problem = problem
        self.fields = fields

    def worded(self, firmware: Firmware) -> str:
        """The reason in a firmware's words."""
        fields = dict(self.fields)
        if "below" in fields:
            fields["path"] = "/_" * fields["depth"] + paths.show(fields["below"], firmware)[1:]
        return firmware.word(self.problem, **fields)


@dataclass(frozen=True)
class Wallet:
    """A multisig wallet under the name that the device knows it by."""

    name: str
    descriptor: Descriptor

    @property
    def quorum(self) -> tuple[int, int]:
        """How many must sign, of how many."""
        return self.descriptor.threshold, len(self.descriptor.keys)

    @property
    def descriptor_text(self) -> str:
        """Its descriptor with the checksum."""
        body = str(self.descriptor)
        return f"{body}#{checksum(body)}"

    def address(self, change: bool, index: int, chain: Chain) -> str:
        """The receiving or change address with this index."""
        return str(address_of(self.descriptor.address(change, index).script, chain))

    def covers(self, origins: Collection[Origin]) -> bool:
        """Whether these are as many keys as it has signers, with one below each signer's key."""
        accounts = [key.origin for key in self.descriptor.keys]
        return len(origins) == len(accounts) and all(
            any(map(account.is_above, origins)) for account in accounts
        )

    def fits(self, script: bytes, origins: Collection[Origin], form: Form | None = None) -> bool:
        """Whether it is the wallet to check this script against."""
        right_form = form in (None, self.descriptor.form)
        return right_form and quorum(script) == self.quorum and self.covers(origins)

    def check_script(self, script: bytes, origins: dict[bytes, Origin]) -> None:
        """Check each key in a script against the signer that it claims. Raises ScriptMismatch."""
        pubkeys = script_keys(script)
        if quorum(script) != self.quorum:
            raise ScriptMismatch(ScriptProblem.OTHER_QUORUM)
        unused = {key.origin.fingerprint: key for key in self.descriptor.keys}
        previous = b""
        for number, pubkey in enumerate(pubkeys, 1):
            if pubkey not in origins:
                raise ScriptMismatch(ScriptProblem.KEY_WITHOUT_PATH)
            fingerprint, path = origins[pubkey]
            if fingerprint not in unused:
                raise ScriptMismatch(ScriptProblem.UNKNOWN_COSIGNER, number=number)
            _check_key(unused.pop(fingerprint), path, pubkey, number)
            if self.descriptor.is_sorted and pubkey <= previous:
                raise ScriptMismatch(ScriptProblem.UNSORTED)
            previous = pubkey

    def check_address(self, script_pubkey: bytes, origins: dict[bytes, Origin]) -> None:
        """Derive the output script that these paths lead to, and compare. Raises ScriptMismatch."""
        stated = [_stated_key(key, origins) for key in self.descriptor.keys]
        tails = {tail for _, tail in stated}
        usable = all(len(tail) == 2 and max(tail) < paths.HARDENED for tail in tails)
        if not usable or len({tail[1] for tail in tails}) != 1:
            raise ScriptMismatch(ScriptProblem.NO_COMMON_INDEX)
        pubkeys = []
        for key, (pubkey, tail) in zip(self.descriptor.keys, stated, strict=True):
            if len(tails) > 1 and tail[:1] not in key.branches:
                raise ScriptMismatch(ScriptProblem.NO_COMMON_INDEX)
            pubkeys.append(key.xpub.pubkey_at(tail) if key.xpub else pubkey)
        derived = locking_script(self.descriptor.form, self.descriptor.multisig_script(pubkeys))
        if derived != script_pubkey:
            raise ScriptMismatch(
                ScriptProblem.OTHER_ADDRESS, derived=derived.hex(), stated=script_pubkey.hex()
            )


def is_multisig(script: bytes) -> bool:
    """Whether a script ends as a multisig script does."""
    return len(script) > 2 and script[-1] == _OP_CHECKMULTISIG


def quorum(script: bytes) -> tuple[int, int]:
    """How many must sign, of how many, if this is a multisig script."""
    return script[0] - OP_1 + 1, script[-2] - OP_1 + 1


def script_keys(script: bytes) -> list[bytes]:
    """The keys of a multisig script, in its order. Raises ScriptMismatch."""
    if not is_multisig(script):
        raise ScriptMismatch(ScriptProblem.NOT_MULTISIG)
    threshold, total = quorum(script)
    if not 1 <= threshold <= total <= MAX_SIGNERS:
        raise ScriptMismatch(ScriptProblem.QUORUM_RANGE)
    if len(script) != 3 + _PUSHED_KEY * total:
        raise ScriptMismatch(ScriptProblem.LENGTH)
    pubkeys = []
    for start in range(1, len(script) - 2, _PUSHED_KEY):
        if script[start] != 33:
            raise ScriptMismatch(ScriptProblem.NOT_A_KEY)
        if script[start + 1] not in (2, 3):
            raise ScriptMismatch(ScriptProblem.UNCOMPRESSED_KEY)
        pubkeys.append(script[start + 1 : start + _PUSHED_KEY])
    return pubkeys


def multisig_address(
    wallets: Sequence[Wallet],
    threshold: int,
    origins: Sequence[Origin],
    script: bytes,
    form: Form,
    chain: Chain,
    firmware: Firmware,
) -> str:
    """The address of a script of an enrolled wallet. Raises DeviceError.

    `origins` are those of the script's keys, in its order. `form` need not be the wallet's.
    """
    for wallet in wallets:
        if wallet.descriptor.threshold == threshold and wallet.covers(origins):
            break
    else:
        raise firmware.error(ScriptProblem.NO_SUCH_WALLET)
    try:
        wallet.check_script(script, dict(zip(script_keys(script), origins, strict=False)))
    except ScriptMismatch as mismatch:
        raise DeviceError(mismatch.worded(firmware), mismatch.problem, mismatch.fields) from None
    return str(address_of(locking_script(form, script), chain))


def _check_key(signer: AccountKey, path: paths.Path, pubkey: bytes, number: int) -> None:
    depth = len(signer.origin.path)
    if len(path) < depth:
        raise ScriptMismatch(ScriptProblem.SHALLOW_PATH, number=number)
    below = path[depth:]
    if any(step & paths.HARDENED for step in below):
        raise ScriptMismatch(ScriptProblem.HARDENED_PATH)
    if signer.xpub and signer.xpub.pubkey_at(below) != pubkey:
        problem = ScriptProblem.WRONG_KEY if below else ScriptProblem.WRONG_ACCOUNT_KEY
        fingerprint = signer.origin.fingerprint.hex().upper()
        raise ScriptMismatch(
            problem, number=number, fingerprint=fingerprint, depth=depth, below=below
        )


def _stated_key(signer: AccountKey, origins: dict[bytes, Origin]) -> tuple[bytes, paths.Path]:
    """The key that a PSBT gives for a signer, and its path below the signer's own."""
    return next(
        (pubkey, origin.path[len(signer.origin.path) :])
        for pubkey, origin in origins.items()
        if signer.origin.is_above(origin)
    )
