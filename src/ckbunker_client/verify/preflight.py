"""What can be known of a payment before it is sent: whether we could check the answer, and its id.

An answer that cannot be checked is never called signed. But by then budget is spent and the
bunker may have broadcast it, so such a request must not go out.
"""

from ..causes import Cause
from ..errors import BunkerError
from . import fields as keys
from .fields import Fields, read_tap_key_path
from .inputs import SentInput, device_keys, is_signature
from .locks import Rules, segwit_script_sig
from .psbt import Psbt, fallback_locktime
from .sighash import ANYONECANPAY, SignatureHashes
from .transaction import number


def require_verifiable(psbt: Psbt, fingerprint: bytes, *, finalize: bool) -> None:
    """Raise BunkerError if the device with that fingerprint may sign what we cannot then verify."""
    _require_known_locktime(psbt)
    hashes = SignatureHashes(psbt.tx, psbt.coins)
    for index, fields in enumerate(psbt.inputs):
        own_keys = device_keys(fields, fingerprint)
        # No firmware signs an input without its coin, and each says so itself.
        if not (finalize or (own_keys and psbt.coins[index])):
            continue
        try:
            sent = SentInput(psbt, index, hashes)
            obstacle = _obstacle(psbt, fields, sent, own_keys)
            if finalize and not obstacle:
                obstacle = _obstacle_to_finalizing(fields, sent)
        except ValueError as error:
            raise BunkerError(Cause.BAD_PSBT, f"input {index}: {error}") from None
        if obstacle:
            raise BunkerError(Cause.UNVERIFIABLE, f"input {index}: {obstacle}")


def expected_txid(psbt: Psbt) -> str | None:
    """The id that the payment will have. None if a legacy signature is part of it."""
    script_sigs = []
    for fields, coin in zip(psbt.inputs, psbt.coins, strict=True):
        script_sig = segwit_script_sig(fields, coin)
        if script_sig is None:
            script_sig = _final_script_sig(fields)
        if script_sig is None:
            return None
        script_sigs.append(script_sig)
    return psbt.tx.txid(script_sigs)


def _final_script_sig(fields: Fields) -> bytes | None:
    """That of an input which someone else has finished."""
    if keys.FINAL_WITNESS in fields:
        return fields.get(keys.FINAL_SCRIPT_SIG, b"")
    return fields.get(keys.FINAL_SCRIPT_SIG)


def _require_known_locktime(psbt: Psbt) -> None:
    if keys.UNSIGNED_TX in psbt.globals or psbt.tx.locktime == fallback_locktime(psbt.globals):
        return
    raise BunkerError(
        Cause.UNVERIFIABLE,
        "a Coldcard ignores the lock time that the inputs require, and would sign another "
        f"transaction; set the PSBT's fallback lock time to {number(psbt.tx.locktime)}",
    )


def _obstacle(psbt: Psbt, fields: Fields, sent: SentInput, own_keys: list[bytes]) -> str | None:
    """Why the device's signature for this input could not be checked."""
    if sent.lock.rules is not Rules.TAPROOT:
        return None
    x_only_keys = [key for key in own_keys if keys.TAP_KEY_PATH + key in fields]
    if not x_only_keys:
        return None
    if not any(_is_internal_key(fields, key) for key in x_only_keys):
        return "the device's key is in a Taproot script or a MuSig; only the key path is verified"
    if None in psbt.coins and not sent.asked_flag() & ANYONECANPAY:
        return f"Taproot signs every coin, and that of input {psbt.coins.index(None)} is missing"
    return None


def _is_internal_key(fields: Fields, key: bytes) -> bool:
    leaves, _ = read_tap_key_path(fields[keys.TAP_KEY_PATH + key])
    return not leaves and fields.get(keys.TAP_INTERNAL_KEY, key) == key


def _obstacle_to_finalizing(fields: Fields, sent: SentInput) -> str | None:
    """The device puts others' signatures into the transaction unchecked, so check them now."""
    if not sent.can_check_unlocked():
        return "its script is neither single-key nor plain multisig; sign it without finalize"
    for key in filter(is_signature, fields):
        sent.check_signature(key, fields[key])
    return None
