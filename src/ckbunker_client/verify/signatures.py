"""Checking what came back against what was sent. Nothing unverified is taken from the answer."""

from base64 import b64decode
from typing import NamedTuple

from ..causes import Cause
from ..errors import BunkerError
from . import fields as keys
from .fields import Fields
from .inputs import SentInput, device_keys, is_signature
from .psbt import Psbt, encode, parse
from .sighash import ANYONECANPAY, NONE, SINGLE, SignatureHashes
from .transaction import Transaction, read_transaction

# No Coldcard alters these, or adds the last two.
_UNALTERED = {keys.PREVIOUS_TX, keys.WITNESS_UTXO, keys.REDEEM_SCRIPT, keys.WITNESS_SCRIPT}
_FINAL = {keys.FINAL_SCRIPT_SIG, keys.FINAL_WITNESS}

# BIP-370's flags
_INPUTS_MODIFIABLE = 1
_OUTPUTS_MODIFIABLE = 2
_HAS_SIGHASH_SINGLE = 4


class FinalTransaction(NamedTuple):
    """A transaction that is ready to broadcast."""

    raw: bytes
    txid: str


def signed_psbt(sent: Psbt, answer: str, fingerprint: bytes) -> bytes:
    """The PSBT that was sent, plus the answer's new signatures. Raises BunkerError."""
    try:
        returned = parse(b64decode(answer, validate=True))
    except (ValueError, BunkerError):
        raise _unreadable("a PSBT") from None
    _require_same(sent.tx, returned.tx)

    hashes = SignatureHashes(sent.tx, sent.coins)
    inputs = []
    flags = set()
    for index, before in enumerate(sent.inputs):
        try:
            added = _new_signatures(before, returned.inputs[index])
            if added:
                judge = SentInput(sent, index, hashes)
                flags.add(judge.asked_flag())
                for key, signature in added.items():
                    judge.check_signature(key, signature)
            signed = before | added
            if _lacks_own_signature(signed, fingerprint):
                _require_complete(before, SentInput(sent, index, hashes))
        except ValueError as error:
            raise _bad_signature(index, error) from None
        inputs.append(signed)
    if not flags:
        raise BunkerError(Cause.BAD_SIGNATURE, "the PSBT came back without a new signature")
    return encode(_no_longer_modifiable(sent.globals, flags), inputs, sent.outputs)


def final_transaction(sent: Psbt, answer: str) -> FinalTransaction:
    """The transaction, with every input unlocked and not only the device's. Raises BunkerError."""
    try:
        raw = bytes.fromhex(answer)
    except ValueError:
        raise _unreadable("a transaction") from None
    returned = read_transaction(raw)
    if returned is None:
        raise _unreadable("a transaction")
    _require_same(sent.tx, returned.tx)

    hashes = SignatureHashes(sent.tx, sent.coins)
    for index, script_sig in enumerate(returned.script_sigs):
        try:
            SentInput(sent, index, hashes).check_unlocked(script_sig, returned.witnesses[index])
        except ValueError as error:
            raise _bad_signature(index, error) from None
    return FinalTransaction(raw, sent.tx.txid(returned.script_sigs))


def _new_signatures(before: Fields, after: Fields) -> Fields:
    added = {}
    for key, value in after.items():
        if before.get(key) == value:
            continue
        if key in _FINAL or (key in before and (key in _UNALTERED or is_signature(key))):
            raise ValueError("its fields were changed")
        if is_signature(key):
            added[key] = value
    return added


def _lacks_own_signature(fields: Fields, fingerprint: bytes) -> bool:
    if keys.TAP_KEY_SIG in fields:
        return False
    signed = [keys.PARTIAL_SIG + pubkey in fields for pubkey in device_keys(fields, fingerprint)]
    return bool(signed) and not any(signed)


def _require_complete(before: Fields, judge: SentInput) -> None:
    """The device skips an input of its own only when others have signed enough."""
    needed = 1
    if multisig := judge.lock.multisig():
        needed = multisig.threshold
    if sum(map(is_signature, before)) < needed:
        raise ValueError("it is the device's and was not signed")


def _no_longer_modifiable(globals_: Fields, sighash_flags: set[int]) -> Fields:
    """BIP-370 has whoever adds a signature note what may no longer be changed."""
    if keys.TX_MODIFIABLE not in globals_:
        return globals_
    modifiable = ord(globals_[keys.TX_MODIFIABLE])
    for flag in sighash_flags:
        base = flag & ~ANYONECANPAY
        if base == flag:
            modifiable &= ~_INPUTS_MODIFIABLE
        if base != NONE:
            modifiable &= ~_OUTPUTS_MODIFIABLE
        if base == SINGLE:
            modifiable |= _HAS_SIGHASH_SINGLE
    return globals_ | {keys.TX_MODIFIABLE: bytes([modifiable])}


def _require_same(sent: Transaction, returned: Transaction) -> None:
    if sent != returned:
        detail = "the bunker returned another transaction than the one sent"
        raise BunkerError(Cause.WRONG_TRANSACTION, detail)


def _unreadable(what: str) -> BunkerError:
    return BunkerError(Cause.LOST_RESULT, f"what the bunker returned is not {what}")


def _bad_signature(index: int, error: ValueError) -> BunkerError:
    return BunkerError(Cause.BAD_SIGNATURE, f"input {index}: {error}")
