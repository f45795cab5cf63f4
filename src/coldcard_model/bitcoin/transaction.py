"""Bitcoin's wire format for a transaction.

Readers take the bytes and a position, and return what they read with the position after it.
"""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from .chain import hash256

FINAL_SEQUENCE = 0xFFFF_FFFF

_LONG = 0xFD
_LONG_SIZES = {0xFD: 2, 0xFE: 4, 0xFF: 8}
_SHORT = [bytes([number]) for number in range(_LONG)]
_UINT32 = struct.Struct("<I")
_AMOUNT = struct.Struct("<q")


class Malformed(Exception):
    """A check failed for which the device gives no reason. The text is our own explanation."""


def require(condition: object, detail: str) -> None:
    """One of the firmware's unexplained checks. Raises Malformed."""
    if not condition:
        raise Malformed(detail)


def read_count(raw: bytes, at: int, shortest: bool = True) -> tuple[int, int]:
    """A compact size. Raises IndexError at the end of the data, or Malformed."""
    first = raw[at]
    if first < _LONG:
        return first, at + 1
    end = at + 1 + _LONG_SIZES[first]
    require(end <= len(raw), "it ends too early")
    number = int.from_bytes(raw[at + 1 : end], "little")
    require(not shortest or compact(number) == raw[at:end], "a length is not in its shortest form")
    return number, end


def compact(number: int) -> bytes:
    """A count as a compact size."""
    if number < _LONG:
        return _SHORT[number]
    marker, size = next(entry for entry in _LONG_SIZES.items() if number < 256 ** entry[1])
    return bytes([marker]) + number.to_bytes(size, "little")


def sized(data: bytes) -> bytes:
    """The data with its length in front."""
    return compact(len(data)) + data


def uint32(number: int) -> bytes:
    """Four bytes, little-endian."""
    return _UINT32.pack(number & 0xFFFF_FFFF)


class TxIn(NamedTuple):
    """An input. Its outpoint is a txid and an index, as they stand in a transaction."""

    outpoint: bytes
    script_sig: bytes
    sequence: int

    def encode(self, script_sig: bytes) -> bytes:
        """Its bytes, with this script in place of its own."""
        return self.outpoint + sized(script_sig) + _UINT32.pack(self.sequence)


class TxOut(NamedTuple):
    """An output."""

    sats: int
    script: bytes

    def encode(self) -> bytes:
        """Its bytes."""
        return _AMOUNT.pack(self.sats) + sized(self.script)


@dataclass(slots=True)
class Transaction:
    """A transaction without its witnesses."""

    version: int
    inputs: list[TxIn]
    outputs: list[TxOut]
    locktime: int

    def encode(
        self, script_sigs: list[bytes] | None = None, witnesses: list[list[bytes]] | None = None
    ) -> bytes:
        """Its bytes, with one script and one witness for each input if they are given."""
        script_sigs = script_sigs or [txin.script_sig for txin in self.inputs]
        parts = [uint32(self.version)]
        if witnesses:
            parts.append(b"\0\1")
        parts += compact(len(self.inputs)), *map(TxIn.encode, self.inputs, script_sigs)
        parts += compact(len(self.outputs)), *map(TxOut.encode, self.outputs)
        for stack in witnesses or ():
            parts += compact(len(stack)), *map(sized, stack)
        return b"".join([*parts, uint32(self.locktime)])


def has_witness(raw: bytes) -> bool:
    """Whether a transaction is serialised with witnesses."""
    return len(raw) > 5 and raw[4] == 0 and raw[5] != 0


def read_body(raw: bytes, shortest: bool = True) -> tuple[list[TxIn], list[TxOut], int]:
    """A transaction's inputs and outputs, and where they end. Raises Malformed."""
    inputs = []
    outputs = []
    try:
        count, at = read_count(raw, 6 if has_witness(raw) else 4, shortest)
        for _ in range(count):
            size, start = read_count(raw, at + 36, shortest)
            end = start + size
            inputs.append(TxIn(raw[at : at + 36], raw[start:end], *_UINT32.unpack_from(raw, end)))
            at = end + 4
        count, at = read_count(raw, at, shortest)
        for _ in range(count):
            txout, at = read_output(raw, at, shortest)
            outputs.append(txout)
    except (IndexError, OverflowError, struct.error):
        raise Malformed("a transaction ends too early") from None
    return inputs, outputs, at


def read_output(raw: bytes, at: int = 0, shortest: bool = True) -> tuple[TxOut, int]:
    """One output. Raises Malformed."""
    require(at + 8 < len(raw), "an output ends too early")
    size, start = read_count(raw, at + 8, shortest)
    end = start + size
    require(end <= len(raw), "an output ends too early")
    return TxOut(_AMOUNT.unpack_from(raw, at)[0], raw[start:end]), end


def txid_of(raw: bytes) -> bytes:
    """A transaction's id, in the byte order of an outpoint. Raises Malformed."""
    if has_witness(raw):
        raw = raw[:4] + raw[6 : read_body(raw)[2]] + raw[-4:]
    return hash256(raw)
