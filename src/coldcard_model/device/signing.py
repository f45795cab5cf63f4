"""Signing an approved PSBT, and handing it back as a PSBT or as a final transaction."""

from ..bitcoin import psbt as container
from ..bitcoin.chain import Form
from ..bitcoin.keys import Keyring
from ..bitcoin.transaction import ANYONECANPAY, SIGHASH_ALL, sized, txid_of, uint32
from ..errors import DeviceError
from ..review.findings import Input, Review
from ..review.history import AmountHistory
from ..review.outputs import ChangeFraud


def sign(found: Review, keys: Keyring, history: AmountHistory, *, finalize: bool) -> bytes:
    """An error here comes after the approval: it is counted, and the budget is spent."""
    for index, output in enumerate(found.outputs):
        if output.change and not any(
            fingerprint == found.fingerprint and keys.owns(path, pubkey)
            for pubkey, (fingerprint, path) in output.origins.items()
        ):
            raise ChangeFraud(
                index,
                "Deception regarding change output. BIP-32 path doesn't match actual address.",
            )
    for index, each in enumerate(found.inputs):
        if each.signing_keys:
            _sign_input(found, index, keys)
    if finalize:
        return _finalize(found, history)
    return container.encode(found.psbt.globals, found.psbt.inputs, found.psbt.outputs)


def _sign_input(found: Review, index: int, keys: Keyring) -> None:
    each, psbt = found.inputs[index], found.psbt
    pubkey = next(
        (key for key in each.signing_keys or () if keys.owns(each.origins[key].path, key)), None
    )
    if pubkey is None:
        raise DeviceError("Signing failed late")
    flag = container.number(each.fields, container.SIGHASH, SIGHASH_ALL)
    digest = psbt.tx.sighash(
        index, each.script, flag, each.spent.sats if each.spent and each.segwit else None
    )
    signature = keys.sign(each.origins[pubkey].path, digest) + bytes([flag])
    if not each.multisig:
        each.signatures.clear()
    each.signatures[pubkey] = each.fields[container.PARTIAL_SIG + pubkey] = signature
    if flag == SIGHASH_ALL:
        each.fields.pop(container.SIGHASH, None)
    if psbt.is_v2:
        frozen = 0b10 if flag & ANYONECANPAY else 0b11
        psbt.globals[container.MODIFIABLE] = bytes(
            [psbt.globals.get(container.MODIFIABLE, b"\3")[0] & ~frozen]
        )


def _finalize(found: Review, history: AmountHistory) -> bytes:
    unlocking = [_unlock(found, each) for each in found.inputs]
    witnesses = [witness for _, witness in unlocking]
    raw = found.psbt.tx.encode(
        [script_sig for script_sig, _ in unlocking], witnesses if any(witnesses) else None
    )
    for index, output in enumerate(found.outputs):
        if output.change and container.OUT_WITNESS in output.fields:
            history.remember(txid_of(raw) + uint32(index), output.txout.sats)
    return raw


def _unlock(found: Review, each: Input) -> tuple[bytes, list[bytes]]:
    """The scriptSig and witness.

    An input that came signed was never classified, so it is finished as P2PKH whatever it is, as the firmware does.
    """
    if each.multisig:
        if found.wallet is None or len(each.signatures) < found.wallet.threshold:
            raise DeviceError("PSBT output failed")
        stack = [
            b"",
            *[each.signatures[key] for key in sorted(each.signatures)][: found.wallet.threshold],
            each.script,
        ]
    else:
        if len(each.signatures) != 1 or not (each.signing_keys or each.complete):
            raise DeviceError("PSBT output failed")
        [(pubkey, signature)] = each.signatures.items()
        if each.segwit and len(pubkey) != 33:
            raise DeviceError("PSBT output failed")
        stack = [signature] if each.form is Form.P2PK else [signature, pubkey]
    if not each.segwit:
        return b"".join(map(_push, stack)), []
    redeem = each.fields.get(container.IN_REDEEM)
    return sized(redeem) if redeem and each.form is not Form.P2WPKH else b"", stack


def _push(data: bytes) -> bytes:
    size = len(data)
    if size < 0x4C:
        return bytes([size]) + data
    return (
        bytes([0x4C, size]) if size <= 0xFF else b"\x4d" + (size & 0xFFFF).to_bytes(2, "little")
    ) + data
