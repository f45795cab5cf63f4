"""A strict reader for binary PSBTs of version 0 and 2.

embit's class would not do: it takes many invalid PSBTs, changes a sequence of 0 and misses
version 2's lock times.
"""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from ..causes import Cause
from ..errors import BunkerError
from . import fields as keys
from .fields import Fields, Shape
from .transaction import (
    Transaction,
    TxIn,
    TxOut,
    hash256,
    number,
    read_output,
    read_size,
    read_sized,
    read_transaction,
    sized,
)

MAGIC = b"psbt\xff"
"""What every binary PSBT starts with."""

# By version
_REQUIRED_GLOBALS = {
    0: (keys.UNSIGNED_TX,),
    2: (keys.TX_VERSION, keys.INPUT_COUNT, keys.OUTPUT_COUNT),
}
_REQUIRED_OF_INPUT = {0: (), 2: (keys.PREVIOUS_TXID, keys.OUTPUT_INDEX)}
_REQUIRED_OF_OUTPUT = {0: (), 2: (keys.AMOUNT, keys.SCRIPT)}

_FINAL_SEQUENCE = b"\xff" * 4


@dataclass(frozen=True, repr=False)
class Psbt:
    """A well-formed PSBT: its bytes, its transaction and its fields."""

    raw: bytes
    tx: Transaction
    globals: Fields
    inputs: list[Fields]
    outputs: list[Fields]

    @property
    def hash(self) -> str:
        """The name by which CKBunker knows it."""
        return sha256(self.raw).hexdigest()

    def has_taproot_keys(self) -> bool:
        """Whether any input names a key in BIP-371's way."""
        return any(key.startswith(keys.TAP_KEY_PATH) for fields in self.inputs for key in fields)

    @cached_property
    def coins(self) -> list[TxOut | None]:
        """What each input spends, where the PSBT says. Raises BunkerError if that is untrue."""
        coins = []
        for index, fields in enumerate(self.inputs):
            try:
                coins.append(_read_coin(fields, self.tx.inputs[index].outpoint))
            except ValueError as error:
                raise _malformed(f"input {index}: {error}") from None
        return coins


def parse(raw: bytes) -> Psbt:
    """Read a binary PSBT, which only white space may follow. Raises BunkerError."""
    try:
        return _parse(raw)
    except EOFError:
        detail = f"the PSBT is truncated: it breaks off after {len(raw):,} bytes"
        raise BunkerError(Cause.TRUNCATED, detail) from None
    except ValueError as error:
        raise _malformed(str(error)) from None


def encode(globals_: Fields, inputs: list[Fields], outputs: list[Fields]) -> bytes:
    """The binary PSBT with these fields, in their order."""
    parts = [MAGIC]
    for fields in (globals_, *inputs, *outputs):
        for key, value in fields.items():
            parts += sized(key), sized(value)
        parts.append(b"\0")
    return b"".join(parts)


def fallback_locktime(globals_: Fields) -> bytes:
    """The lock time of a version 2 PSBT when no input requires one."""
    return globals_.get(keys.FALLBACK_LOCKTIME, bytes(4))


def _malformed(problem: str) -> BunkerError:
    return BunkerError(Cause.BAD_PSBT, f"the PSBT is malformed: {problem}")


def _parse(raw: bytes) -> Psbt:
    if not raw.startswith(MAGIC):
        raise ValueError("it lacks the magic bytes")
    globals_, at = _read_map(raw, len(MAGIC))
    version = number(globals_.get(keys.VERSION, b""))
    if version not in _REQUIRED_GLOBALS:
        raise ValueError("its version is neither 0 nor 2")
    keys.check_fields(globals_, keys.GLOBAL_SHAPES, version, _REQUIRED_GLOBALS[version])

    tx = None
    if version == 0:
        tx = _unsigned_transaction(globals_[keys.UNSIGNED_TX])
        input_count = len(tx.inputs)
        output_count = len(tx.outputs)
    else:
        input_count, _ = read_size(globals_[keys.INPUT_COUNT], 0)
        output_count, _ = read_size(globals_[keys.OUTPUT_COUNT], 0)

    inputs, at = _read_maps(raw, at, input_count)
    outputs, at = _read_maps(raw, at, output_count)
    _check_maps("input", inputs, keys.INPUT_SHAPES, version, _REQUIRED_OF_INPUT[version])
    _check_maps("output", outputs, keys.OUTPUT_SHAPES, version, _REQUIRED_OF_OUTPUT[version])
    if raw[at:].strip():
        raise ValueError("other data follows it")
    return Psbt(raw[:at], tx or _assemble(globals_, inputs, outputs), globals_, inputs, outputs)


def _read_map(raw: bytes, at: int) -> tuple[Fields, int]:
    fields: Fields = {}
    while True:
        key, at = read_sized(raw, at)
        if not key:
            return fields, at
        if key in fields:
            raise ValueError(f"a key of type {key[0]:#04x} is repeated")
        fields[key], at = read_sized(raw, at)


def _read_maps(raw: bytes, at: int, count: int) -> tuple[list[Fields], int]:
    maps = []
    for _ in range(count):
        fields, at = _read_map(raw, at)
        maps.append(fields)
    return maps, at


def _check_maps(
    kind: str,
    maps: list[Fields],
    shapes: dict[int, Shape],
    version: int,
    required: tuple[bytes, ...],
) -> None:
    for index, fields in enumerate(maps):
        try:
            keys.check_fields(fields, shapes, version, required)
        except ValueError as error:
            raise ValueError(f"{kind} {index}: {error}") from None


def _unsigned_transaction(raw: bytes) -> Transaction:
    found = read_transaction(raw, may_have_witness=False)
    if found is None:
        raise ValueError("its unsigned transaction cannot be read")
    if any(found.script_sigs):
        raise ValueError("its unsigned transaction has a scriptSig")
    return found.tx


def _assemble(globals_: Fields, inputs: list[Fields], outputs: list[Fields]) -> Transaction:
    """The transaction that a version 2 PSBT spreads over its fields."""
    txins = []
    for fields in inputs:
        outpoint = fields[keys.PREVIOUS_TXID] + fields[keys.OUTPUT_INDEX]
        txins.append(TxIn(outpoint, fields.get(keys.SEQUENCE, _FINAL_SEQUENCE)))
    txouts = [TxOut(fields[keys.AMOUNT], fields[keys.SCRIPT]) for fields in outputs]
    return Transaction(globals_[keys.TX_VERSION], txins, txouts, _locktime(globals_, inputs))


def _locktime(globals_: Fields, inputs: list[Fields]) -> bytes:
    """BIP-370: the latest of the kind that every locked input allows, heights first."""
    kinds = (keys.REQUIRED_HEIGHT, keys.REQUIRED_TIME)
    locked = [fields for fields in inputs if not fields.keys().isdisjoint(kinds)]
    if not locked:
        return fallback_locktime(globals_)
    for kind in kinds:
        if all(kind in fields for fields in locked):
            return max((fields[kind] for fields in locked), key=number)
    raise ValueError("its inputs need both a height lock and a time lock")


def _read_coin(fields: Fields, outpoint: bytes) -> TxOut | None:
    claimed = None
    if keys.WITNESS_UTXO in fields:
        claimed, _ = read_output(fields[keys.WITNESS_UTXO], 0)
    raw = fields.get(keys.PREVIOUS_TX)
    if raw is None:
        return claimed

    previous = read_transaction(raw)
    if previous is None:
        raise ValueError("its previous transaction cannot be read")
    if any(previous.witnesses):
        raw = previous.tx.encode(previous.script_sigs)
    index = number(outpoint[32:])
    if hash256(raw) != outpoint[:32] or index >= len(previous.tx.outputs):
        raise ValueError("its previous transaction does not hold the coin that it spends")
    coin = previous.tx.outputs[index]
    if claimed not in (None, coin):
        raise ValueError("its witness UTXO contradicts its previous transaction")
    return coin
