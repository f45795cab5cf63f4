"""PSBTs in the forms that people have them: bytes, text, files and embit objects."""

import json
import os
from base64 import b64decode
from typing import TypeAlias

from embit.psbt import PSBT

from ..causes import Cause
from ..errors import BunkerError
from .psbt import MAGIC, Psbt, parse
from .size import MAX_PSBT_BYTES, too_big
from .transaction import read_transaction

PsbtSource: TypeAlias = bytes | bytearray | memoryview | str | os.PathLike[str] | PSBT
"""A PSBT in binary, base64 or hex, the path of a file that holds one, or an embit object."""

_MAX_SOURCE_BYTES = 1_000_000
_BASE64_MAGIC = "cHNidP"


def load_psbt(source: PsbtSource) -> bytes:
    """The binary PSBT, whether or not CKBunker could take it. Raises BunkerError."""
    return read_psbt(source).raw


def require_fit(source: PsbtSource) -> None:
    """Raise BunkerError if CKBunker cannot take the PSBT. `TOO_BIG` says what would make it fit."""
    read_for_upload(source)


def read_for_upload(source: PsbtSource) -> Psbt:
    """The PSBT, which is well-formed and fits into CKBunker's frame. Raises BunkerError."""
    psbt = read_psbt(source)
    if len(psbt.raw) > MAX_PSBT_BYTES:
        raise too_big(psbt)
    return psbt


def read_psbt(source: PsbtSource) -> Psbt:
    """The PSBT, which is well-formed. Raises BunkerError."""
    content = _content(source)
    if len(content) > _MAX_SOURCE_BYTES:
        raise BunkerError(
            Cause.TOO_BIG,
            f"the PSBT is over {_MAX_SOURCE_BYTES:,} bytes, and CKBunker's frame holds "
            f"{MAX_PSBT_BYTES:,}; use fewer inputs, or witness UTXOs alone",
        )
    raw = _decode(content)
    try:
        return _parse_whole(raw)
    except BunkerError as error:
        raise _known_mistake(raw) or error from None


def _parse_whole(raw: bytes) -> Psbt:
    psbt = parse(raw)
    _ = psbt.coins  # reading them checks them
    return psbt


def _known_mistake(raw: bytes) -> BunkerError | None:
    """What went wrong on the way to bytes that are no PSBT, if it can be told."""
    if not raw:
        return BunkerError(Cause.BAD_PSBT, "the PSBT is empty")
    if read_transaction(raw):
        detail = "this is a raw transaction; export it from the wallet as a PSBT"
        return BunkerError(Cause.RAW_TRANSACTION, detail)
    if not raw.startswith(MAGIC):
        detail = "this is not a PSBT in binary, base64 or hex (a file must be given as a Path)"
        return BunkerError(Cause.BAD_PSBT, detail)
    try:
        _parse_whole(raw.replace(b"\r\n", b"\n"))
    except BunkerError:
        return None
    detail = "the PSBT was copied as text, which translated its newlines to CRLF"
    return BunkerError(Cause.NEWLINES_TRANSLATED, detail)


def _content(source: PsbtSource) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str):
        return source.encode(errors="replace")
    if isinstance(source, os.PathLike):
        return _read_file(source)
    if isinstance(source, PSBT):
        return _serialize(source)
    raise TypeError(f"a PSBT is bytes, text, a path or an embit PSBT, not {type(source).__name__}")


def _read_file(path: os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_MAX_SOURCE_BYTES + 1)
    except OSError as error:
        detail = f"cannot read {os.fspath(path)}: {error.strerror}"
        raise BunkerError(Cause.BAD_PSBT, detail) from None


def _serialize(psbt: PSBT) -> bytes:
    """embit writes a sequence of 0 as 0xffffffff, which makes another transaction."""
    meant = psbt.tx
    for txin, scope in zip(meant.vin, psbt.inputs, strict=True):
        if scope.sequence is not None:
            txin.sequence = scope.sequence
    return bytes(psbt.serialize().replace(psbt.tx.serialize(), meant.serialize(), 1))


def _decode(content: bytes) -> bytes:
    """Text is decoded as far as it goes, so that a cut copy is reported as truncated."""
    if content.startswith(MAGIC):
        return content
    try:
        text = "".join(content.decode(json.detect_encoding(content)).split())
        if not text.startswith(_BASE64_MAGIC):
            return bytes.fromhex(text[: len(text) // 2 * 2])
        if len(text) % 4 == 1:
            text = text[:-1]
        return b64decode(text + "==")
    except ValueError:
        return content
