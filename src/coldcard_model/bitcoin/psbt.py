"""The PSBT container, versions 0 and 2, as leniently and as strictly as the firmware reads it."""

from dataclasses import dataclass

from ..errors import InvalidPsbt, require
from .transaction import (
    FINAL_SEQUENCE,
    Reader,
    Transaction,
    TxIn,
    TxOut,
    has_witness,
    read_body,
    sized,
)

Fields = dict[bytes, bytes]

MAGIC = b"psbt\xff"
MAX_SIGNERS = 15
LOCKTIME_IS_TIME = 500_000_000

UNSIGNED_TX, XPUB, TX_VERSION, FALLBACK_LOCKTIME, INPUT_COUNT, OUTPUT_COUNT, MODIFIABLE = (
    bytes([n]) for n in range(7)
)
BIP322_MESSAGE, VERSION = b"\x09", b"\xfb"
PREVIOUS_TX, WITNESS_UTXO, PARTIAL_SIG, SIGHASH, IN_REDEEM, IN_WITNESS, IN_PATH = (
    bytes([n]) for n in range(7)
)
PREVIOUS_TXID, PREVIOUS_INDEX, SEQUENCE, NEEDS_TIME, NEEDS_HEIGHT = (
    bytes([n]) for n in range(0x0E, 0x13)
)
OUT_REDEEM, OUT_WITNESS, OUT_PATH, OUT_AMOUNT, OUT_SCRIPT = (bytes([n]) for n in range(5))
ATTESTATION = b"\xfc\x08COINKITE\x00"


@dataclass(frozen=True)
class _Grammar:
    """How one kind of map treats each key type. Any type not listed is kept, and may not repeat."""

    bare: bytes  # key data is an error
    blind: bytes  # key data is ignored
    keyed: bytes  # key data tells entries apart
    numbers: bytes  # the value must hold 32 bits


_GLOBAL = _Grammar(b"\x00\x09", b"\x02\x03\x04\x05\x06\xfb", b"\x01", b"\x02\x03\xfb")
_INPUT = _Grammar(
    b"\x00\x01\x03\x04\x05\x07\x08", b"\x0e\x0f\x10\x11\x12", b"\x02\x06", b"\x03\x10\x11\x12"
)
_OUTPUT = _Grammar(b"\x00\x01", b"\x03\x04", b"\x02\xfc", b"")


@dataclass
class Psbt:
    globals: Fields
    inputs: list[Fields]
    outputs: list[Fields]
    tx: Transaction

    @property
    def is_v2(self) -> bool:
        return UNSIGNED_TX not in self.globals


def encode(globals_: Fields, inputs: list[Fields], outputs: list[Fields]) -> bytes:
    parts = [MAGIC]
    for fields in (globals_, *inputs, *outputs):
        parts += [sized(key) + sized(value) for key, value in fields.items()]
        parts.append(b"\0")
    return b"".join(parts)


def number(fields: Fields, key: bytes, default: int = 0) -> int:
    return int.from_bytes(fields[key][:4], "little") if key in fields else default


def entries(fields: Fields, key_type: bytes) -> Fields:
    """The entries of one type, by their key data."""
    return {key[1:]: value for key, value in fields.items() if key[0] == key_type[0]}


def parse(raw: bytes) -> Psbt:
    try:
        require(raw.startswith(MAGIC), "it does not start with the PSBT magic")
        reader = Reader(raw, len(MAGIC))
        globals_ = _read_map(reader, _GLOBAL)
        require(len(entries(globals_, XPUB)) <= MAX_SIGNERS, "too many xpubs")
        require(len(globals_.get(MODIFIABLE, b"\0")) == 1, "the modifiable flags are not one byte")
        tx = _unsigned_tx(globals_[UNSIGNED_TX]) if UNSIGNED_TX in globals_ else None
        counts = [
            Reader(globals_[key]).count() for key in (INPUT_COUNT, OUTPUT_COUNT) if key in globals_
        ]
        require(tx or len(counts) == 2, "it has neither a transaction nor the counts of version 2")
        input_count, output_count = (len(tx.inputs), len(tx.outputs)) if tx else counts
        inputs = [_read_map(reader, _INPUT) for _ in range(input_count)]
        outputs = [
            _without_foreign_proprietary(_read_map(reader, _OUTPUT)) for _ in range(output_count)
        ]
    except InvalidPsbt as error:
        raise InvalidPsbt(error.detail, "PSBT parse failed") from None
    require(
        number(globals_, VERSION, 0 if tx else 2) == (0 if tx else 2),
        "the version does not fit the fields",
    )
    if tx:
        _check_v0(globals_, inputs, outputs)
        globals_.pop(VERSION, None)
    else:
        tx = _assemble_v2(globals_, inputs, outputs)
        globals_[VERSION] = b"\2\0\0\0"
    return Psbt(globals_, inputs, outputs, tx)


def _read_map(reader: Reader, grammar: _Grammar) -> Fields:
    fields: Fields = {}
    while key := reader.sized():
        value, kind = reader.sized(), key[0]
        if kind in grammar.bare:
            require(len(key) == 1, "a key has data that its type does not take")
        elif kind in grammar.blind:
            key = key[:1]
        if kind in grammar.numbers:
            value = Reader(value).take(4)
        if key in fields:
            # The firmware does not know the two final-script types, so those may not repeat either.
            require(
                kind in grammar.bare + grammar.blind + grammar.keyed and kind not in b"\7\x08",
                "a key repeats",
            )
        fields[key] = value
    return fields


def _without_foreign_proprietary(fields: Fields) -> Fields:
    """On outputs the firmware keeps its own proprietary field and drops everyone else's."""
    for key in [key for key in fields if key[0] == 0xFC]:
        value, reader = fields.pop(key), Reader(key, 1)
        if (reader.sized(), reader.count()) == (b"COINKITE", 0) and value:
            fields[ATTESTATION] = value
    return fields


def _unsigned_tx(raw: bytes) -> Transaction:
    require(not has_witness(raw), "the unsigned transaction has witness data")
    inputs, outputs, end = read_body(raw)
    version = Reader(raw).integer(4)
    require(version <= 3, "unknown transaction version")
    require(inputs, "there are no inputs")
    require(end + 4 == len(raw), "the unsigned transaction has the wrong length")
    return Transaction(version, inputs, outputs, Reader(raw, end).integer(4))


def _check_v0(globals_: Fields, inputs: list[Fields], outputs: list[Fields]) -> None:
    require(len(globals_[UNSIGNED_TX]) > 60, "the transaction is too short")
    for maps, banned in (
        ([globals_], {TX_VERSION, FALLBACK_LOCKTIME, INPUT_COUNT, OUTPUT_COUNT, MODIFIABLE}),
        (inputs, {PREVIOUS_TXID, PREVIOUS_INDEX, SEQUENCE, NEEDS_TIME, NEEDS_HEIGHT}),
        (outputs, {OUT_AMOUNT, OUT_SCRIPT}),
    ):
        require(all(map(banned.isdisjoint, maps)), "version 0 with a field of version 2")


def _assemble_v2(globals_: Fields, inputs: list[Fields], outputs: list[Fields]) -> Transaction:
    def field(fields: Fields, key: bytes) -> Reader:
        require(key in fields, f"version 2 without field 0x{key.hex()}")
        return Reader(fields[key])

    for fields in inputs:
        require(
            number(fields, NEEDS_TIME, LOCKTIME_IS_TIME) >= LOCKTIME_IS_TIME,
            "a time lock is a height",
        )
        require(
            0 < number(fields, NEEDS_HEIGHT, 1) < LOCKTIME_IS_TIME, "a height lock is out of range"
        )
    return Transaction(
        field(globals_, TX_VERSION).integer(4, signed=True),
        [
            TxIn(
                field(fields, PREVIOUS_TXID).take(32) + field(fields, PREVIOUS_INDEX).take(4),
                b"",
                number(fields, SEQUENCE, FINAL_SEQUENCE),
            )
            for fields in inputs
        ],
        [
            TxOut(field(each, OUT_AMOUNT).integer(8, signed=True), field(each, OUT_SCRIPT).data)
            for each in outputs
        ],
        # The firmware checks the inputs' required lock times and then ignores them, against BIP-370.
        number(globals_, FALLBACK_LOCKTIME),
    )
