"""Building PSBTs on invented coins: a signature on one can never be spent."""

from collections.abc import Sequence
from enum import StrEnum
from hashlib import sha256
from random import Random, SystemRandom
from typing import Literal, NamedTuple, TypedDict

from coldcard_model import (
    FINAL_SEQUENCE,
    MAX_SATS,
    SIGHASH_NONE,
    WITNESS_FORMS,
    Fields,
    Form,
    Transaction,
    TxIn,
    TxOut,
    classify,
    compact,
    psbt,
    script_of,
    txid_of,
    uint32,
)
from coldcard_model import psbt_fields as keys

from .accounts import Account, Address, DescriptorAccount, single_descriptor, stranger

MAX_INPUTS = 10_000
_REPLACEABLE = 0xFFFF_FFFD
_NOBODY = sha256(b"an address to which nobody has the key").digest()


class Payment(NamedTuple):
    """One output that is not change."""

    sats: int
    to: str | bytes = b"\x00\x14" + _NOBODY[:20]
    """An address or an output script."""


class Flaw(StrEnum):
    """A deliberate defect. On firmware 5.6.1 the first two are warnings, and the rest errors."""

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


class _AddressKeys(NamedTuple):
    """The key types under which a map describes an address."""

    redeem_script: bytes
    witness_script: bytes
    path: bytes
    taproot_path: bytes
    internal_key: bytes


_INPUT_KEYS = _AddressKeys(
    keys.IN_REDEEM, keys.IN_WITNESS, keys.IN_PATH, keys.IN_TAP_PATH, keys.IN_INTERNAL_KEY
)
_OUTPUT_KEYS = _AddressKeys(
    keys.OUT_REDEEM, keys.OUT_WITNESS, keys.OUT_PATH, keys.OUT_TAP_PATH, keys.OUT_INTERNAL_KEY
)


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
    """A PSBT that spends new coins of an account. Raises ValueError.

    `payments` may be an amount, where 0 makes a self-transfer. `change` holds one amount for each
    change output. The inputs share the total and the fee between them.
    """
    if isinstance(payments, int):
        payments = [Payment(payments)] if payments else []
    amounts = [*(payment.sats for payment in payments), *change]
    possible = all(0 <= sats <= 2 * MAX_SATS for sats in (*amounts, fee))
    if not (1 <= inputs <= MAX_INPUTS and amounts and possible):
        raise ValueError(
            f"a PSBT needs 1 to {MAX_INPUTS:,} inputs, an output, and amounts that bitcoin can hold"
        )
    draft = _Draft(account, flaw and Flaw(flaw), random or SystemRandom())
    share, rest = divmod(sum(amounts) + draft.fee(sum(amounts), fee), inputs)
    for number in range(inputs):
        draft.spend(first_index + number, share + (number < rest))
    for payment in payments:
        draft.pay(payment)
    for number, sats in enumerate(change):
        draft.send_back(first_index + number, sats)
    return draft.encode(version)


class _Draft:
    """A PSBT in the making, which puts in its flaw where that belongs."""

    def __init__(self, account: Account, flaw: Flaw | None, random: Random) -> None:
        if flaw is Flaw.OTHER_WALLET:
            account = DescriptorAccount(single_descriptor(stranger(), "XTN", "p2wpkh"))
        self._account = account
        self._flaw = flaw
        self._random = random
        self._tx = Transaction(2, [], [], locktime=int(flaw is Flaw.IDLE_LOCKTIME))
        self._inputs: list[Fields] = []
        self._outputs: list[Fields] = []

    def fee(self, total: int, wanted: int) -> int:
        flawed: dict[Flaw | None, int] = {
            Flaw.BIG_FEE: total * 7 // 100,
            Flaw.FATAL_FEE: total // 5,
            Flaw.OVERSPEND: -1,
        }
        return flawed.get(self._flaw, wanted)

    def spend(self, index: int, sats: int) -> None:
        """The coin's parent spends a random outpoint, so neither can ever be mined."""
        flaw = self._flaw
        address = self._account(False, index)
        coin = TxOut(sats, b"\x51\x20" + _NOBODY if flaw is Flaw.TAPROOT_INPUT else address.script)
        nowhere = TxIn(self._random.randbytes(32) + uint32(0), b"", FINAL_SEQUENCE)
        parent = Transaction(2, [nowhere], [coin], 0).encode()
        fields = {}
        if flaw is not Flaw.MISSING_UTXO:
            form = classify(address.redeem_script or address.script)
            if form is not Form.P2TR:  # a Taproot signature covers every amount by itself
                fields[keys.PREVIOUS_TX] = parent
            if form in WITNESS_FORMS:
                fields[keys.WITNESS_UTXO] = coin.encode()
        if flaw is Flaw.SIGHASH_NONE:
            fields[keys.SIGHASH] = uint32(SIGHASH_NONE)
        if flaw is not Flaw.NO_KEY_PATHS:
            fields |= _describe(address, _INPUT_KEYS)
        sequence = FINAL_SEQUENCE if flaw is Flaw.IDLE_LOCKTIME else _REPLACEABLE
        self._tx.inputs.append(TxIn(txid_of(parent) + uint32(0), b"", sequence))
        self._inputs.append(fields)

    def pay(self, payment: Payment) -> None:
        script = script_of(payment.to) if isinstance(payment.to, str) else payment.to
        if script is None:
            raise ValueError(f"{payment.to!r} is not a Bitcoin address")
        self._tx.outputs.append(TxOut(payment.sats, script))
        self._outputs.append({})

    def send_back(self, index: int, sats: int) -> None:
        address = paid = self._account(True, index)
        if self._flaw is Flaw.CHANGE_FRAUD:
            paid = self._account(True, index + 1)
        self._tx.outputs.append(TxOut(sats, paid.script))
        self._outputs.append(_describe(address, _OUTPUT_KEYS))

    def encode(self, version: int) -> bytes:
        if self._flaw is Flaw.DUPLICATE_INPUT:
            self._tx.inputs.append(self._tx.inputs[0])
            self._inputs.append(self._inputs[0])
        globals_ = self._spread_out() if version else {keys.UNSIGNED_TX: self._tx.encode()}
        raw = psbt.encode(globals_, self._inputs, self._outputs)
        return raw[:-40] if self._flaw is Flaw.TRUNCATED else raw

    def _spread_out(self) -> Fields:
        """Put the transaction into the maps, as version 2 has it, and return the global one."""
        for txin, fields in zip(self._tx.inputs, self._inputs, strict=True):
            fields[keys.PREVIOUS_TXID] = txin.outpoint[:32]
            fields[keys.PREVIOUS_INDEX] = txin.outpoint[32:]
            fields[keys.SEQUENCE] = uint32(txin.sequence)
        for txout, fields in zip(self._tx.outputs, self._outputs, strict=True):
            fields[keys.OUT_AMOUNT] = txout.sats.to_bytes(8, "little")
            fields[keys.OUT_SCRIPT] = txout.script
        return {
            keys.TX_VERSION: uint32(self._tx.version),
            keys.FALLBACK_LOCKTIME: uint32(self._tx.locktime),
            keys.INPUT_COUNT: compact(len(self._inputs)),
            keys.OUTPUT_COUNT: compact(len(self._outputs)),
            keys.VERSION: uint32(2),
        }


def _describe(address: Address, types: _AddressKeys) -> Fields:
    fields = {
        types.redeem_script: address.redeem_script,
        types.witness_script: address.witness_script,
    }
    for pubkey, (fingerprint, path) in address.origins.items():
        origin = fingerprint + b"".join(map(uint32, path))
        if len(pubkey) == 32:
            fields.setdefault(types.internal_key, pubkey)
            fields[types.taproot_path + pubkey] = compact(0) + origin  # it is in no leaf
        else:
            fields[types.path + pubkey] = origin
    return {key: value for key, value in fields.items() if value}
