"""PSBTs as people have them, and the little of their structure that checking a signature needs."""

import json
import os
from base64 import b64decode
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from typing import TypeAlias

from embit import compact
from embit.psbt import PSBT
from embit.script import Script
from embit.transaction import Transaction, TransactionInput, TransactionOutput

from ..errors import BunkerError, Cause

PsbtSource: TypeAlias = bytes | bytearray | memoryview | str | os.PathLike[str] | PSBT
Fields = dict[bytes, bytes]

MAGIC = b"psbt\xff"
MAX_PSBT_BYTES = 14_916
"""The most that fits, as base64, into CKBunker's frame of 19,999 characters."""
_MAX_SOURCE_BYTES = 1_000_000


@dataclass(frozen=True)
class Parsed:
    raw: bytes
    tx: Transaction
    inputs: list[Fields]

    @property
    def hash(self) -> str:
        return sha256(self.raw).hexdigest()


def load_psbt(source: PsbtSource) -> bytes:
    """The binary PSBT, from binary, base64 or hex, a file of those, or an embit object. Raises BunkerError."""
    return read(source).raw


def read(source: PsbtSource) -> Parsed:
    raw = _decode(_content(source))
    if not raw:
        raise BunkerError(Cause.BAD_PSBT, "the PSBT is empty")
    try:
        return parse(raw)
    except BunkerError as error:
        problem = error
    if not raw.startswith(MAGIC):
        if read_transaction(raw):
            raise BunkerError(
                Cause.RAW_TRANSACTION,
                "this is a raw transaction; export it from the wallet as a PSBT",
            )
        raise BunkerError(
            Cause.BAD_PSBT,
            "this is not a PSBT in binary, base64 or hex (a file must be given as a Path)",
        )
    try:
        parse(raw.replace(b"\r\n", b"\n"))
    except BunkerError:
        raise problem from None
    raise BunkerError(
        Cause.NEWLINES_TRANSLATED,
        "the PSBT was copied as text, which translated its newlines to CRLF",
    )


def read_for_upload(source: PsbtSource) -> Parsed:
    psbt = read(source)
    if len(psbt.raw) > MAX_PSBT_BYTES:
        detail = f"the PSBT is {len(psbt.raw):,} bytes, and CKBunker's 20,000-character frame holds {MAX_PSBT_BYTES:,}"
        raise BunkerError(Cause.TOO_BIG, detail)
    return psbt


def parse(raw: bytes) -> Parsed:
    """Not embit's PSBT class, which changes a sequence of 0 and misses version 2's lock times."""
    stream = BytesIO(raw)
    try:
        if stream.read(len(MAGIC)) != MAGIC:
            raise ValueError("it lacks the magic bytes")
        shared = _read_map(stream)
        tx = read_transaction(shared[b"\0"]) if b"\0" in shared else None
        if tx is None and (b"\0" in shared or b"\2" not in shared):
            raise ValueError("it holds no readable transaction")
        inputs = [
            _read_map(stream)
            for _ in range(len(tx.vin) if tx else compact.from_bytes(shared[b"\4"]))
        ]
        outputs = [
            _read_map(stream)
            for _ in range(len(tx.vout) if tx else compact.from_bytes(shared[b"\5"]))
        ]
        end = stream.tell()
        if stream.read().strip():
            raise ValueError("other data follows it")
        return Parsed(raw[:end], tx or _assemble(shared, inputs, outputs), inputs)
    except EOFError:
        raise BunkerError(
            Cause.TRUNCATED, f"the PSBT is truncated: it breaks off after {len(raw):,} bytes"
        ) from None
    except KeyError as error:
        raise BunkerError(
            Cause.BAD_PSBT, f"the version 2 PSBT lacks field 0x{error.args[0].hex()}"
        ) from None
    except (ValueError, RuntimeError) as error:
        raise BunkerError(Cause.BAD_PSBT, f"the PSBT is malformed: {error}") from None


def read_transaction(raw: bytes) -> Transaction | None:
    try:
        tx = Transaction.parse(raw)
        return tx if tx.serialize() == raw else None
    except Exception:  # embit raises whatever it trips over
        return None


def number(value: bytes) -> int:
    return int.from_bytes(value, "little")


def _content(source: PsbtSource) -> bytes:
    if isinstance(source, os.PathLike):
        try:
            with open(source, "rb") as file:
                content = file.read(_MAX_SOURCE_BYTES + 1)
        except OSError as error:
            raise BunkerError(
                Cause.BAD_PSBT, f"cannot read {os.fspath(source)}: {error.strerror}"
            ) from None
    elif isinstance(source, str):
        content = source.encode(errors="replace")
    elif isinstance(source, bytes | bytearray | memoryview):
        content = bytes(source)
    elif isinstance(source, PSBT):
        changed, meant = source.tx, source.tx
        for txin, scope in zip(meant.vin, source.inputs, strict=True):
            txin.sequence = txin.sequence if scope.sequence is None else scope.sequence
        content = source.serialize().replace(changed.serialize(), meant.serialize(), 1)
    else:
        raise TypeError(
            f"a PSBT is bytes, text, a path or an embit PSBT, not {type(source).__name__}"
        )
    if len(content) > _MAX_SOURCE_BYTES:
        detail = f"the PSBT is over {_MAX_SOURCE_BYTES:,} bytes, and CKBunker's frame holds {MAX_PSBT_BYTES:,}"
        raise BunkerError(Cause.TOO_BIG, detail)
    return content


def _decode(content: bytes) -> bytes:
    """Text is decoded as far as it goes, so that a cut copy is reported as truncated."""
    if content.startswith(MAGIC):
        return content
    try:
        text = "".join(content.decode(json.detect_encoding(content)).split())
        if text.startswith("cHNidP"):
            return b64decode(
                text if len(text) % 4 == 0 else text[: len(text) - (len(text) % 4 == 1)] + "=="
            )
        return bytes.fromhex(text[: len(text) // 2 * 2])
    except ValueError:
        return content


def _read_map(stream: BytesIO) -> Fields:
    fields: Fields = {}
    while key := _read_sized(stream):
        fields[key] = _read_sized(stream)
    return fields


def _read_sized(stream: BytesIO) -> bytes:
    first = stream.read(1)
    if not first:
        raise EOFError
    size = first[0] if first[0] < 0xFD else number(stream.read(1 << (first[0] - 0xFC)))
    data = stream.read(min(size, 1 << 30))
    if len(data) < size:
        raise EOFError
    return data


def _assemble(shared: Fields, inputs: list[Fields], outputs: list[Fields]) -> Transaction:
    return Transaction(
        number(shared[b"\2"][:4]),
        [
            TransactionInput(
                each[b"\x0e"][::-1],
                number(each[b"\x0f"][:4]),
                sequence=number(each.get(b"\x10", b"\xff" * 4)[:4]),
            )
            for each in inputs
        ],
        [TransactionOutput(number(each[b"\3"][:8]), Script(each[b"\4"])) for each in outputs],
        _locktime(shared, inputs),
    )


def _locktime(shared: Fields, inputs: list[Fields]) -> int:
    """BIP-370: the latest of the kind that every locked input allows, heights first."""
    locked = [each for each in inputs if b"\x11" in each or b"\x12" in each]
    if not locked:
        return number(shared.get(b"\3", b"")[:4])
    for kind in (b"\x12", b"\x11"):
        if all(kind in each for each in locked):
            return max(number(each[kind][:4]) for each in locked)
    raise ValueError("its inputs need both a height lock and a time lock")
