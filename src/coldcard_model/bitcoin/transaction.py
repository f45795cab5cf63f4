"""Bitcoin's wire format for a transaction, and its two signature hashes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..errors import InvalidPsbt, require
from .chain import hash256

SIGHASH_ALL = 1
ANYONECANPAY = 0x80
FINAL_SEQUENCE = 0xFFFF_FFFF


class Reader:
    __slots__ = ("data", "position")

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        if self.position > len(self.data):
            raise InvalidPsbt("it ends too early")
        return self.data[start : self.position]

    def integer(self, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def count(self) -> int:
        first = self.take(1)[0]
        if first < 0xFD:
            return first
        number = self.integer(1 << (first - 0xFC))
        require(
            len(compact(number)) == 1 + (1 << (first - 0xFC)),
            "a length is not in its shortest form",
        )
        return number

    def sized(self) -> bytes:
        return self.take(self.count())


def compact(number: int) -> bytes:
    if number < 0xFD:
        return bytes([number])
    marker, size = (
        (b"\xfd", 2) if number < 1 << 16 else (b"\xfe", 4) if number < 1 << 32 else (b"\xff", 8)
    )
    return marker + number.to_bytes(size, "little")


def sized(data: bytes) -> bytes:
    return compact(len(data)) + data


def uint32(number: int) -> bytes:
    return (number & 0xFFFF_FFFF).to_bytes(4, "little")


class TxIn(NamedTuple):
    outpoint: bytes
    script_sig: bytes
    sequence: int

    def encode(self, script_sig: bytes) -> bytes:
        return self.outpoint + sized(script_sig) + uint32(self.sequence)


class TxOut(NamedTuple):
    sats: int
    script: bytes

    @classmethod
    def read(cls, reader: Reader) -> "TxOut":
        return cls(reader.integer(8, signed=True), reader.sized())

    def encode(self) -> bytes:
        return self.sats.to_bytes(8, "little", signed=True) + sized(self.script)


@dataclass
class Transaction:
    version: int
    inputs: list[TxIn]
    outputs: list[TxOut]
    locktime: int

    def encode(
        self, script_sigs: list[bytes] | None = None, witnesses: list[list[bytes]] | None = None
    ) -> bytes:
        script_sigs = script_sigs or [txin.script_sig for txin in self.inputs]
        parts = [uint32(self.version), b"\0\1" if witnesses else b"", compact(len(self.inputs))]
        parts += map(TxIn.encode, self.inputs, script_sigs)
        parts += compact(len(self.outputs)), self._outputs
        for stack in witnesses or ():
            parts += compact(len(stack)), *map(sized, stack)
        return b"".join([*parts, uint32(self.locktime)])

    def sighash(self, index: int, script_code: bytes, flag: int, segwit_sats: int | None) -> bytes:
        """For ALL, with or without ANYONECANPAY: the review lets no other flag through."""
        txin = self.inputs[index]
        if segwit_sats is None:
            before, after = (
                ([], []) if flag & ANYONECANPAY else (self._blank[:index], self._blank[index + 1 :])
            )
            inputs = [*before, txin.encode(script_code), *after]
            body = [compact(len(inputs)), *inputs, compact(len(self.outputs)), self._outputs]
        else:
            input_hashes, output_hash = self._segwit_hashes
            body = [
                bytes(64) if flag & ANYONECANPAY else input_hashes,
                txin.outpoint
                + sized(script_code)
                + segwit_sats.to_bytes(8, "little")
                + uint32(txin.sequence),
                output_hash,
            ]
        return hash256(b"".join([uint32(self.version), *body, uint32(self.locktime), uint32(flag)]))

    @cached_property
    def _outputs(self) -> bytes:
        return b"".join(map(TxOut.encode, self.outputs))

    @cached_property
    def _blank(self) -> list[bytes]:
        return [txin.encode(b"") for txin in self.inputs]

    @cached_property
    def _segwit_hashes(self) -> tuple[bytes, bytes]:
        outpoints = b"".join(txin.outpoint for txin in self.inputs)
        sequences = b"".join(uint32(txin.sequence) for txin in self.inputs)
        return hash256(outpoints) + hash256(sequences), hash256(self._outputs)


def has_witness(raw: bytes) -> bool:
    return len(raw) > 5 and raw[4] == 0 and raw[5] != 0


def read_body(raw: bytes) -> tuple[list[TxIn], list[TxOut], int]:
    """The inputs, the outputs, and where they end."""
    reader = Reader(raw, 6 if has_witness(raw) else 4)
    inputs = [
        TxIn(reader.take(36), reader.sized(), reader.integer(4)) for _ in range(reader.count())
    ]
    outputs = [TxOut.read(reader) for _ in range(reader.count())]
    return inputs, outputs, reader.position


def txid_of(raw: bytes) -> bytes:
    """In the byte order of an outpoint."""
    return hash256(raw[:4] + raw[6 : read_body(raw)[2]] + raw[-4:] if has_witness(raw) else raw)
