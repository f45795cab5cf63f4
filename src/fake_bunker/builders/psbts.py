"""Building PSBTs on invented coins: a signature on one can never be spent."""

from collections.abc import Sequence
from enum import StrEnum
from hashlib import sha256
from random import Random, SystemRandom
from typing import Literal, NamedTuple, TypedDict

from coldcard_model.bitcoin import psbt as container
from coldcard_model.bitcoin.chain import Form, classify, script_of
from coldcard_model.bitcoin.transaction import (
    FINAL_SEQUENCE,
    Transaction,
    TxIn,
    TxOut,
    compact,
    txid_of,
    uint32,
)
from coldcard_model.policy.loader import MAX_SATS

from .accounts import Account, Address, DescriptorAccount, single_descriptor, stranger

MAX_INPUTS = 10_000
_REPLACEABLE = 0xFFFF_FFFD
_NOBODY = sha256(b"an address to which nobody has the key").digest()


class Payment(NamedTuple):
    sats: int
    to: str | bytes = b"\x00\x14" + _NOBODY[:20]
    """An address or an output script."""


class Flaw(StrEnum):
    """A deliberate defect. The first two only raise a warning; the device cannot process the rest."""

    BIG_FEE = "big_fee"
    IDLE_LOCKTIME = "idle_locktime"
    FATAL_FEE = "fatal_fee"
    OVERSPEND = "overspend"
    TRUNCATED = "truncated"
    OTHER_WALLET = "other_wallet"
    NO_KEY_PATHS = "no_key_paths"
    MISSING_UTXO = "missing_utxo"
    DUPLICATE_INPUT = "duplicate_input"
    CHANGE_FRAUD = "change_fraud"
    SIGHASH_NONE = "sighash_none"
    TAPROOT_INPUT = "taproot_input"


class Shape(TypedDict, total=False):
    """The rarer options of `build_psbt`, for functions that pass them on."""

    change: Sequence[int]
    fee: int
    first_index: int
    version: Literal[0, 2]
    flaw: Flaw | None


def build_psbt(
    account: Account,
    payments: int | Sequence[Payment],
    *,
    inputs: int = 1,
    change: Sequence[int] = (50_000,),
    fee: int = 200,
    first_index: int = 0,
    version: Literal[0, 2] = 0,
    flaw: Flaw | None = None,
    random: Random | None = None,
) -> bytes:
    """`payments` may be an amount; 0 makes a self-transfer. `change` holds one amount per change output."""
    if isinstance(payments, int):
        payments = [Payment(payments)] if payments else []
    amounts = [*(payment.sats for payment in payments), *change]
    if (
        not 1 <= inputs <= MAX_INPUTS
        or not amounts
        or not all(0 <= sats <= 2 * MAX_SATS for sats in (*amounts, fee))
    ):
        raise ValueError(
            f"a PSBT needs 1 to {MAX_INPUTS:,} inputs, an output, and amounts that bitcoin can hold"
        )
    flaw, random, total = flaw and Flaw(flaw), random or SystemRandom(), sum(amounts)
    if flaw is Flaw.OTHER_WALLET:
        account = DescriptorAccount(single_descriptor(stranger(), "XTN", "p2wpkh"))
    fees: dict[Flaw | None, int] = {
        Flaw.BIG_FEE: total * 7 // 100,
        Flaw.FATAL_FEE: total // 5,
        Flaw.OVERSPEND: -1,
    }
    share, rest = divmod(total + fees.get(flaw, fee), inputs)

    coins = [
        _coin(account(False, first_index + n), share + (n < rest), flaw, random)
        for n in range(inputs)
    ]
    if flaw is Flaw.DUPLICATE_INPUT:
        coins.append(coins[0])
    outputs: list[tuple[TxOut, container.Fields]] = [
        (TxOut(sats, _script(to)), {}) for sats, to in payments
    ]
    for number, sats in enumerate(change):
        address = account(True, first_index + number)
        script = (
            account(True, first_index + number + 1).script
            if flaw is Flaw.CHANGE_FRAUD
            else address.script
        )
        fields = _describe(address, container.OUT_REDEEM, container.OUT_WITNESS, container.OUT_PATH)
        outputs.append((TxOut(sats, script), fields))

    tx = Transaction(
        2,
        [txin for txin, _ in coins],
        [txout for txout, _ in outputs],
        int(flaw is Flaw.IDLE_LOCKTIME),
    )
    raw = _encode(tx, [fields for _, fields in coins], [fields for _, fields in outputs], version)
    return raw[:-40] if flaw is Flaw.TRUNCATED else raw


def _script(destination: str | bytes) -> bytes:
    script = script_of(destination) if isinstance(destination, str) else destination
    if script is None:
        raise ValueError(f"{destination!r} is not a Bitcoin address")
    return script


def _coin(
    address: Address, sats: int, flaw: Flaw | None, random: Random
) -> tuple[TxIn, container.Fields]:
    """Its parent spends a random outpoint, so neither can ever be mined."""
    txout = TxOut(sats, b"\x51\x20" + _NOBODY if flaw is Flaw.TAPROOT_INPUT else address.script)
    parent = Transaction(
        2, [TxIn(random.randbytes(32) + bytes(4), b"", FINAL_SEQUENCE)], [txout], 0
    ).encode()
    fields = {}
    if flaw is not Flaw.MISSING_UTXO:
        fields[container.PREVIOUS_TX] = parent
        if classify(address.redeem_script or address.script) in (
            Form.P2WPKH,
            Form.P2WSH,
            Form.P2TR,
        ):
            fields[container.WITNESS_UTXO] = txout.encode()
    if flaw is Flaw.SIGHASH_NONE:
        fields[container.SIGHASH] = uint32(2)
    if flaw is not Flaw.NO_KEY_PATHS:
        fields |= _describe(address, container.IN_REDEEM, container.IN_WITNESS, container.IN_PATH)
    return TxIn(
        txid_of(parent) + bytes(4),
        b"",
        FINAL_SEQUENCE if flaw is Flaw.IDLE_LOCKTIME else _REPLACEABLE,
    ), fields


def _describe(
    address: Address, redeem_key: bytes, witness_key: bytes, path_key: bytes
) -> container.Fields:
    fields = {redeem_key: address.redeem_script, witness_key: address.witness_script}
    for pubkey, (fingerprint, path) in address.origins.items():
        origin = fingerprint + b"".join(map(uint32, path))
        if len(pubkey) == 32:
            internal_key, tap_path = (b"\x17", b"\x16") if path_key == b"\6" else (b"\5", b"\7")
            fields |= {internal_key: pubkey, tap_path + pubkey: b"\0" + origin}
        else:
            fields[path_key + pubkey] = origin
    return {key: value for key, value in fields.items() if value}


def _encode(
    tx: Transaction, inputs: list[container.Fields], outputs: list[container.Fields], version: int
) -> bytes:
    if version == 0:
        return container.encode({container.UNSIGNED_TX: tx.encode()}, inputs, outputs)
    for txin, fields in zip(tx.inputs, inputs, strict=True):
        fields[container.PREVIOUS_TXID], fields[container.PREVIOUS_INDEX] = (
            txin.outpoint[:32],
            txin.outpoint[32:],
        )
        fields[container.SEQUENCE] = uint32(txin.sequence)
    for txout, fields in zip(tx.outputs, outputs, strict=True):
        fields[container.OUT_AMOUNT], fields[container.OUT_SCRIPT] = (
            txout.encode()[:8],
            txout.script,
        )
    globals_ = {
        container.TX_VERSION: uint32(tx.version),
        container.FALLBACK_LOCKTIME: uint32(tx.locktime),
        container.INPUT_COUNT: compact(len(inputs)),
        container.OUTPUT_COUNT: compact(len(outputs)),
        container.VERSION: uint32(2),
    }
    return container.encode(globals_, inputs, outputs)
