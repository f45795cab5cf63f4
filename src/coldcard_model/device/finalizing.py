"""Turning a signed PSBT into its final transaction, as the device does it, faults and all."""

from ..bitcoin.chain import Form
from ..bitcoin.psbt_fields import IN_REDEEM, OUT_WITNESS, TAP_KEY_SIG
from ..bitcoin.transaction import Malformed, require, sized, txid_of, uint32
from ..review.findings import Input, Review

_OP_PUSHDATA1 = 0x4C
_OP_PUSHDATA2 = 0x4D


def final_transaction(found: Review) -> bytes:
    """Raises Malformed if an input cannot be finished."""
    script_sigs = []
    witnesses = []
    for index, each in enumerate(found.inputs):
        stack = _stack(found, index, each)
        if each.segwit:
            script_sigs.append(_wrapper(found, each))
            witnesses.append(stack)
        else:
            script_sigs.append(b"".join(map(_push, stack)))
            witnesses.append([])
    segwit = any(each.segwit for each in found.inputs)
    raw = found.psbt.tx.encode(script_sigs, witnesses if segwit else None)
    for index, output in enumerate(found.outputs):
        if output.change and OUT_WITNESS in output.fields:
            found.history.remember(txid_of(raw) + uint32(index), output.txout.sats)
    return raw


def _stack(found: Review, index: int, each: Input) -> list[bytes]:
    """What unlocks a coin. One whose script was never looked at is finished as P2PKH."""
    traits = found.firmware.psbt
    unsigned = f"input {index} lacks a signature"
    if traits.finalizes_unsigned_segwit and not each.signing_keys:
        require(each.segwit, unsigned)
        return []
    if each.multisig:
        require(traits.finalizes_multisig, "this firmware cannot finalize a multisig input")
        return _multisig_stack(found, each, unsigned)
    if each.form is Form.P2TR:
        require(TAP_KEY_SIG in each.fields, unsigned)
        return [each.fields[TAP_KEY_SIG]]
    require(len(each.signatures) == 1 and (each.signing_keys or each.complete), unsigned)
    require(each.spent or not traits.matches_by_descriptor, f"input {index} has no coin")
    [(pubkey, signature)] = each.signatures.items()
    require(len(pubkey) == 33 or not each.segwit, "a segwit key is not compressed")
    if each.form is Form.P2PK and traits.spends_p2pk:
        return [signature]
    return [signature, pubkey]


def _multisig_stack(found: Review, each: Input, unsigned: str) -> list[bytes]:
    if found.wallet is None or len(each.signatures) < found.wallet.descriptor.threshold:
        raise Malformed(unsigned)
    in_script_order = sorted(each.signatures, key=each.inner_script.find)
    signatures = [each.signatures[pubkey] for pubkey in in_script_order]
    return [b"", *signatures[: found.wallet.descriptor.threshold], each.inner_script]


def _wrapper(found: Review, each: Input) -> bytes:
    """The scriptSig of a segwit input."""
    script = b""
    if not found.firmware.psbt.finalizes_multisig:
        script = each.inner_script  # right for one key, which is all that it means to finalize
    elif each.form in (Form.P2SH_P2WPKH, Form.P2SH_P2WSH):
        script = each.fields.get(IN_REDEEM, b"")
    return sized(script) if script else b""


def _push(data: bytes) -> bytes:
    size = len(data)
    if size < _OP_PUSHDATA1:
        return bytes([size]) + data
    if size <= 0xFF:
        return bytes([_OP_PUSHDATA1, size]) + data
    require(size <= 0xFFFF, "a signature or script is too long to push")
    return bytes([_OP_PUSHDATA2]) + size.to_bytes(2, "little") + data
