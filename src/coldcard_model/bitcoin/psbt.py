"""The PSBT container, versions 0 and 2, read as leniently and as strictly as a firmware does."""

from dataclasses import dataclass, field

from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.psbt_problems import PsbtProblem
from ..firmware.psbt_traits import PsbtTraits, Repeat
from .psbt_fields import (
    ATTESTATION,
    FALLBACK_LOCKTIME,
    INPUT_COUNT,
    MODIFIABLE,
    NEEDS_HEIGHT,
    NEEDS_TIME,
    OUT_AMOUNT,
    OUT_SCRIPT,
    OUTPUT_COUNT,
    PREVIOUS_INDEX,
    PREVIOUS_TXID,
    PROPRIETARY,
    SEQUENCE,
    TX_VERSION,
    UNSIGNED_TX,
    V2_GLOBALS,
    V2_INPUTS,
    V2_OUTPUTS,
    VERSION,
    XPUB,
    Fields,
    Grammar,
    dialect_of,
    entries,
    number,
)
from .transaction import (
    FINAL_SEQUENCE,
    Malformed,
    Transaction,
    TxIn,
    TxOut,
    compact,
    has_witness,
    read_body,
    read_count,
    require,
    uint32,
)

MAGIC = b"psbt\xff"
MAX_SIGNERS = 15
LOCKTIME_IS_TIME = 500_000_000


@dataclass(slots=True)
class Psbt:
    """The maps of a PSBT, and the transaction that they describe."""

    globals: Fields
    inputs: list[Fields]
    outputs: list[Fields]
    tx: Transaction
    repeated_in: list[str] = field(default_factory=list)
    """The kinds of map in which a key of an unknown type came twice."""

    @property
    def is_v2(self) -> bool:
        """Whether the transaction is spread over the maps."""
        return UNSIGNED_TX not in self.globals


def encode(globals_: Fields, inputs: list[Fields], outputs: list[Fields]) -> bytes:
    """The PSBT that holds these maps."""
    parts = [MAGIC]
    for fields in (globals_, *inputs, *outputs):
        for key, value in fields.items():
            parts += compact(len(key)), key, compact(len(value)), value
        parts.append(b"\0")
    return b"".join(parts)


def parse(raw: bytes, firmware: Firmware = DEFAULT_FIRMWARE) -> Psbt:
    """Read a PSBT. Raises DeviceError."""
    traits = firmware.psbt
    reader = _MapReader(raw, traits)
    try:
        globals_, inputs, outputs, tx = reader.read()
    except Malformed as error:
        raise firmware.error(PsbtProblem.UNREADABLE, detail=str(error)) from None
    except IndexError:
        raise firmware.error(PsbtProblem.UNREADABLE, detail="it ends too early") from None
    try:
        if tx:
            _check_v0(globals_, inputs, outputs, traits)
        else:
            tx = _assemble_v2(globals_, inputs, outputs)
    except Malformed as error:
        raise firmware.error(PsbtProblem.INVALID, detail=str(error)) from None
    return Psbt(globals_, inputs, outputs, tx, reader.repeated_in)


class _MapReader:
    def __init__(self, raw: bytes, traits: PsbtTraits) -> None:
        self._raw = raw
        self._at = len(MAGIC)
        self._traits = traits
        self.repeated_in: list[str] = []

    def read(self) -> tuple[Fields, list[Fields], list[Fields], Transaction | None]:
        traits = self._traits
        dialect = dialect_of(traits.reads_v2, traits.reads_proof_message, traits.spends_taproot)
        require(self._raw.startswith(MAGIC), "it does not start with the PSBT magic")
        globals_ = self._read_map(dialect.globals, "global namespace")
        _check_globals(globals_, traits)
        tx = None
        if UNSIGNED_TX in globals_:
            tx = _unsigned_tx(globals_[UNSIGNED_TX], traits)
            input_count = len(tx.inputs)
            output_count = len(tx.outputs)
        else:
            input_count = _count(globals_, INPUT_COUNT)
            output_count = _count(globals_, OUTPUT_COUNT)
        inputs = [self._read_map(dialect.inputs, "input") for _ in range(input_count)]
        outputs = [self._read_map(dialect.outputs, "output") for _ in range(output_count)]
        for fields in outputs:
            _sift_proprietary(fields, traits)
        return globals_, inputs, outputs, tx

    def _read_map(self, grammar: Grammar, place: str) -> Fields:
        raw = self._raw
        at = self._at
        shortest = self._traits.needs_shortest_lengths
        fields: Fields = {}
        while raw[at]:
            size, at = read_count(raw, at, shortest)
            key = raw[at : at + size]
            size, at = read_count(raw, at + size, shortest)
            value = raw[at : at + size]
            at += size
            kind = key[0]
            if len(key) > 1 and kind not in grammar.keyed:
                key = _key_with_data(key, grammar)
            if kind in grammar.numbers:
                require(size >= 4, "a number has fewer than four bytes")
                value = value[:4]
            if key in fields and not grammar.knows(kind):
                require(self._traits.repeated_key is not Repeat.FAILS, "a key repeats")
                self.repeated_in.append(place)
            fields[key] = value
        self._at = at + 1
        return fields


def _key_with_data(key: bytes, grammar: Grammar) -> bytes:
    takes_none = key[0] in grammar.bare + grammar.opaque
    require(not takes_none, "a key has data that its type does not take")
    return key[:1] if key[0] in grammar.blind else key


def _check_globals(globals_: Fields, traits: PsbtTraits) -> None:
    xpubs = entries(globals_, XPUB)
    require(len(xpubs) <= MAX_SIGNERS, "too many xpubs")
    if not traits.reads_v2:
        require(UNSIGNED_TX in globals_, "this firmware reads no PSBT of version 2")
        require(len(globals_) == len(xpubs) + 1, "this firmware takes no other global field")
    require(len(globals_.get(MODIFIABLE, b"\0")) == 1, "the modifiable flags are not one byte")


def _count(globals_: Fields, key: bytes) -> int:
    require(key in globals_, "it has neither a transaction nor the counts of version 2")
    return read_count(globals_[key], 0)[0]


def _sift_proprietary(fields: Fields, traits: PsbtTraits) -> None:
    """Some firmwares keep only their own proprietary field on an output."""
    if traits.keeps_foreign_proprietary:
        return
    for data, value in entries(fields, PROPRIETARY).items():
        key = PROPRIETARY + data
        del fields[key]
        size, at = read_count(data, 0)
        read_count(data, at + size)  # the subtype must be there
        if key.startswith(ATTESTATION) and value:
            fields[ATTESTATION] = value


def _unsigned_tx(raw: bytes, traits: PsbtTraits) -> Transaction:
    require(not has_witness(raw), "the unsigned transaction has witness data")
    inputs, outputs, end = read_body(raw, traits.needs_shortest_lengths)
    version = int.from_bytes(raw[:4], "little")
    require(version in traits.tx_versions, "unknown transaction version")
    require(inputs, "there are no inputs")
    require(end + 4 == len(raw), "the unsigned transaction has the wrong length")
    return Transaction(version, inputs, outputs, int.from_bytes(raw[end:], "little"))


def _check_v0(
    globals_: Fields, inputs: list[Fields], outputs: list[Fields], traits: PsbtTraits
) -> None:
    require(number(globals_, VERSION) == 0, "the version does not fit the fields")
    globals_.pop(VERSION, None)
    require(len(globals_[UNSIGNED_TX]) >= traits.shortest_tx, "the transaction is too short")
    if traits.reads_v2:
        pure = (
            V2_GLOBALS.isdisjoint(globals_)
            and all(map(V2_INPUTS.isdisjoint, inputs))
            and all(map(V2_OUTPUTS.isdisjoint, outputs))
        )
        require(pure, "version 0 with a field of version 2")


def _assemble_v2(globals_: Fields, inputs: list[Fields], outputs: list[Fields]) -> Transaction:
    require(number(globals_, VERSION, 2) == 2, "the version does not fit the fields")
    globals_[VERSION] = uint32(2)
    version = int.from_bytes(_required(globals_, TX_VERSION, 4), "little", signed=True)
    # The inputs' required lock times are checked and then ignored, against BIP-370.
    locktime = number(globals_, FALLBACK_LOCKTIME)
    return Transaction(version, [*map(_v2_input, inputs)], [*map(_v2_output, outputs)], locktime)


def _v2_input(fields: Fields) -> TxIn:
    time = number(fields, NEEDS_TIME, LOCKTIME_IS_TIME)
    require(time >= LOCKTIME_IS_TIME, "a time lock is a height")
    require(0 < number(fields, NEEDS_HEIGHT, 1) < LOCKTIME_IS_TIME, "a height lock is out of range")
    outpoint = _required(fields, PREVIOUS_TXID, 32) + _required(fields, PREVIOUS_INDEX, 4)
    return TxIn(outpoint, b"", number(fields, SEQUENCE, FINAL_SEQUENCE))


def _v2_output(fields: Fields) -> TxOut:
    sats = int.from_bytes(_required(fields, OUT_AMOUNT, 8), "little", signed=True)
    require(OUT_SCRIPT in fields, "version 2 without an output's script")
    return TxOut(sats, fields[OUT_SCRIPT])


def _required(fields: Fields, key: bytes, size: int) -> bytes:
    value = fields.get(key, b"")[:size]
    require(len(value) == size, f"version 2 without a whole field 0x{key.hex()}")
    return value
