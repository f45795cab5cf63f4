"""Bitcoin's serialisation: sizes, pushes and transactions.

Readers take bytes and an offset, and give a value and the next offset. They raise EOFError when
the bytes end early and ValueError when they are malformed. Numbers that are only ever hashed or
compared stay bytes.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

_PUSHDATA1 = 0x4C
_PUSHDATA2 = 0x4D
_SEGWIT_MARKER = b"\0\1"


class TxIn(Struct, frozen=True):
    """The part of an input that signing leaves alone."""

    outpoint: bytes
    sequence: bytes


class TxOut(Struct, frozen=True):
    """An output, or the coin that it has become."""

    amount: bytes
    script: bytes

    def encode(self) -> bytes:
        """As it stands in a transaction."""
        return self.amount + sized(self.script)


class Transaction(NamedTuple):
    """A transaction without what unlocks its inputs. Two are equal if they make one payment."""

    version: bytes
    inputs: list[TxIn]
    outputs: list[TxOut]
    locktime: bytes

    def encode(self, script_sigs: Sequence[bytes]) -> bytes:
        """With these scriptSigs, and no witness."""
        parts = [self.version, compact_size(len(self.inputs))]
        for txin, script_sig in zip(self.inputs, script_sigs, strict=True):
            parts += txin.outpoint, sized(script_sig), txin.sequence
        parts.append(compact_size(len(self.outputs)))
        parts += map(TxOut.encode, self.outputs)
        parts.append(self.locktime)
        return b"".join(parts)

    def txid(self, script_sigs: Sequence[bytes]) -> str:
        """Its id with these scriptSigs, as explorers show it."""
        return hash256(self.encode(script_sigs))[::-1].hex()


class SignedTransaction(NamedTuple):
    """A transaction, and what unlocks each input."""

    tx: Transaction
    script_sigs: list[bytes]
    witnesses: list[list[bytes]]


def hash256(data: bytes) -> bytes:
    """SHA-256, twice."""
    return sha256(sha256(data).digest()).digest()


def number(value: bytes) -> int:
    """A little-endian number without a sign."""
    return int.from_bytes(value, "little")


def compact_size(size: int) -> bytes:
    """A count or a length below 2**32."""
    if size < 0xFD:
        return size.to_bytes()
    if size <= 0xFFFF:
        return b"\xfd" + size.to_bytes(2, "little")
    return b"\xfe" + size.to_bytes(4, "little")


def sized(data: bytes) -> bytes:
    """The data, after its length."""
    return compact_size(len(data)) + data


def read_size(raw: bytes, at: int) -> tuple[int, int]:
    """A compact size, which must be in its shortest form."""
    if at >= len(raw):
        raise EOFError
    first = raw[at]
    if first < 0xFD:
        return first, at + 1
    end = at + 1 + (1 << (first - 0xFC))
    size = number(raw[at + 1 : end])
    if end > len(raw) or size >> 32:
        raise EOFError
    if compact_size(size) != raw[at:end]:
        raise ValueError("a length is not in its shortest form")
    return size, end


def read_sized(raw: bytes, at: int) -> tuple[bytes, int]:
    """Data that follows its length."""
    size, start = read_size(raw, at)
    end = start + size
    if end > len(raw):
        raise EOFError
    return raw[start:end], end


def read_output(raw: bytes, at: int) -> tuple[TxOut, int]:
    """An amount and a script."""
    script, end = read_sized(raw, at + 8)
    return TxOut(raw[at : at + 8], script), end


def read_witness(raw: bytes, at: int) -> tuple[list[bytes], int]:
    """One input's stack."""
    count, at = read_size(raw, at)
    stack = []
    for _ in range(count):
        item, at = read_sized(raw, at)
        stack.append(item)
    return stack, at


def read_transaction(raw: bytes, *, may_have_witness: bool = True) -> SignedTransaction | None:
    """None unless the bytes are exactly one transaction.

    Without `may_have_witness`, what looks like segwit's marker is a count of no inputs.
    """
    try:
        return _read_transaction(raw, may_have_witness and raw[4:6] == _SEGWIT_MARKER)
    except (EOFError, ValueError):
        return None


def _read_transaction(raw: bytes, segwit: bool) -> SignedTransaction | None:
    count, at = read_size(raw, 4 + segwit * len(_SEGWIT_MARKER))
    inputs = []
    script_sigs = []
    for _ in range(count):
        script_sig, end = read_sized(raw, at + 36)
        inputs.append(TxIn(raw[at : at + 36], raw[end : end + 4]))
        script_sigs.append(script_sig)
        at = end + 4

    count, at = read_size(raw, at)
    outputs = []
    for _ in range(count):
        txout, at = read_output(raw, at)
        outputs.append(txout)

    witnesses = []
    for _ in inputs:
        witness: list[bytes] = []
        if segwit:
            witness, at = read_witness(raw, at)
        witnesses.append(witness)

    if at + 4 != len(raw) or segwit != any(witnesses):
        return None
    return SignedTransaction(
        Transaction(raw[:4], inputs, outputs, raw[at:]), script_sigs, witnesses
    )


def push(data: bytes) -> bytes:
    """The shortest script that puts a key, a signature or a script on the stack."""
    if len(data) < _PUSHDATA1:
        return sized(data)
    if len(data) <= 0xFF:
        return bytes([_PUSHDATA1, len(data)]) + data
    return bytes([_PUSHDATA2]) + len(data).to_bytes(2, "little") + data


def read_pushes(script: bytes) -> list[bytes]:
    """What a script pushes. Raises ValueError unless that is all it does, in the shortest way."""
    items = []
    at = 0
    while at < len(script):
        size = script[at]
        start = at + 1
        if size in (_PUSHDATA1, _PUSHDATA2):
            start += size - _PUSHDATA1 + 1
            size = number(script[at + 1 : start])
        item = script[start : start + size]
        if push(item) != script[at : start + size]:
            raise ValueError("its script does not simply push data")
        items.append(item)
        at = start + size
    return items
