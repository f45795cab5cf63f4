"""The fields of a PSBT, and the shape that BIP-174, BIP-370 and BIP-371 give each.

A key is a type and, for some types, data such as a public key. Types that are not listed here
are carried along unread.
"""

from collections.abc import Callable, Container
from typing import NamedTuple

from .transaction import number, read_output, read_size, read_witness

Fields = dict[bytes, bytes]

# Global
UNSIGNED_TX = b"\x00"
TX_VERSION = b"\x02"
FALLBACK_LOCKTIME = b"\x03"
INPUT_COUNT = b"\x04"
OUTPUT_COUNT = b"\x05"
TX_MODIFIABLE = b"\x06"
VERSION = b"\xfb"

# Of an input
PREVIOUS_TX = b"\x00"
WITNESS_UTXO = b"\x01"
PARTIAL_SIG = b"\x02"
SIGHASH = b"\x03"
REDEEM_SCRIPT = b"\x04"
WITNESS_SCRIPT = b"\x05"
KEY_PATH = b"\x06"
FINAL_SCRIPT_SIG = b"\x07"
FINAL_WITNESS = b"\x08"
PREVIOUS_TXID = b"\x0e"
OUTPUT_INDEX = b"\x0f"
SEQUENCE = b"\x10"
REQUIRED_TIME = b"\x11"
REQUIRED_HEIGHT = b"\x12"
TAP_KEY_SIG = b"\x13"
TAP_KEY_PATH = b"\x16"
TAP_INTERNAL_KEY = b"\x17"

# Of an output
OUTPUT_KEY_PATH = b"\x02"
AMOUNT = b"\x03"
SCRIPT = b"\x04"

_FIRST_TIMESTAMP = 500_000_000
_PUBKEY = (33, 65)
_CONTROL_BLOCK = range(33, 33 + 32 * 128 + 1, 32)

Check = Callable[[bytes], bool]


class Shape(NamedTuple):
    """What a well-formed field of one type looks like."""

    name: str
    accepts: Check | None = None
    """Judges the value."""
    key_data: Container[int] = (0,)
    """How many bytes may follow the type in the key."""
    only_in: int | None = None
    """The one PSBT version that has it."""


def read_tap_key_path(value: bytes) -> tuple[int, bytes]:
    """How many leaves a Taproot key is in, and its fingerprint and path."""
    leaves, at = read_size(value, 0)
    return leaves, value[at + 32 * leaves :]


def _of_size(*sizes: int) -> Check:
    return lambda value: len(value) in sizes


def _exactly_one(read: Callable[[bytes, int], tuple[object, int]]) -> Check:
    return lambda value: read(value, 0)[1] == len(value)


def _is_key_path(value: bytes) -> bool:
    return bool(value) and len(value) % 4 == 0


def _is_tap_key_path(value: bytes) -> bool:
    return _is_key_path(read_tap_key_path(value)[1])


def _is_timestamp(value: bytes) -> bool:
    return len(value) == 4 and number(value) >= _FIRST_TIMESTAMP


def _is_height(value: bytes) -> bool:
    return len(value) == 4 and 0 < number(value) < _FIRST_TIMESTAMP


GLOBAL_SHAPES = {
    0x00: Shape("unsigned transaction", only_in=0),
    0x01: Shape("xpub", _is_key_path, key_data=(78,)),
    0x02: Shape("transaction version", _of_size(4), only_in=2),
    0x03: Shape("fallback lock time", _of_size(4), only_in=2),
    0x04: Shape("input count", _exactly_one(read_size), only_in=2),
    0x05: Shape("output count", _exactly_one(read_size), only_in=2),
    0x06: Shape("set of modifiable flags", _of_size(1), only_in=2),
    0xFB: Shape("version", _of_size(4)),
}

INPUT_SHAPES = {
    0x00: Shape("previous transaction"),
    0x01: Shape("witness UTXO", _exactly_one(read_output)),
    0x02: Shape("signature", bool, key_data=_PUBKEY),
    0x03: Shape("sighash type", _of_size(4)),
    0x04: Shape("redeem script"),
    0x05: Shape("witness script"),
    0x06: Shape("key path", _is_key_path, key_data=_PUBKEY),
    0x07: Shape("final scriptSig"),
    0x08: Shape("final witness", _exactly_one(read_witness)),
    0x09: Shape("proof-of-reserves commitment"),
    0x0A: Shape("RIPEMD-160 preimage", key_data=(20,)),
    0x0B: Shape("SHA-256 preimage", key_data=(32,)),
    0x0C: Shape("HASH160 preimage", key_data=(20,)),
    0x0D: Shape("HASH256 preimage", key_data=(32,)),
    0x0E: Shape("previous txid", _of_size(32), only_in=2),
    0x0F: Shape("output index", _of_size(4), only_in=2),
    0x10: Shape("sequence", _of_size(4), only_in=2),
    0x11: Shape("required time lock", _is_timestamp, only_in=2),
    0x12: Shape("required height lock", _is_height, only_in=2),
    0x13: Shape("Taproot signature", _of_size(64, 65)),
    0x14: Shape("Taproot script signature", _of_size(64, 65), key_data=(64,)),
    0x15: Shape("Taproot leaf script", bool, key_data=_CONTROL_BLOCK),
    0x16: Shape("Taproot key path", _is_tap_key_path, key_data=(32,)),
    0x17: Shape("Taproot internal key", _of_size(32)),
    0x18: Shape("Taproot Merkle root", _of_size(32)),
}

OUTPUT_SHAPES = {
    0x00: Shape("redeem script"),
    0x01: Shape("witness script"),
    0x02: Shape("key path", _is_key_path, key_data=_PUBKEY),
    0x03: Shape("amount", _of_size(8), only_in=2),
    0x04: Shape("script", only_in=2),
    0x05: Shape("Taproot internal key", _of_size(32)),
    0x06: Shape("Taproot tree", bool),
    0x07: Shape("Taproot key path", _is_tap_key_path, key_data=(32,)),
}


def check_fields(
    fields: Fields, shapes: dict[int, Shape], version: int, required: tuple[bytes, ...]
) -> None:
    """Raise ValueError for a field that is missing, malformed or of the other PSBT version."""
    for key, value in fields.items():
        shape = shapes.get(key[0])
        if shape is None:
            continue
        name, accepts, key_data, only_in = shape
        if len(key) - 1 not in key_data:
            raise ValueError(f"the key of its {name} has the wrong length")
        if only_in not in (None, version):
            raise ValueError(f"version {version} allows no {name}")
        try:
            valid = accepts is None or accepts(value)
        except EOFError:
            valid = False
        if not valid:
            raise ValueError(f"its {name} is invalid")
    for key in required:
        if key not in fields:
            raise ValueError(f"its {shapes[key[0]].name} is missing")
