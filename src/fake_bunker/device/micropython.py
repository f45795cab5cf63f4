"""Where MicroPython shows on the wire: 32-bit floats, its JSON, and the order of its hash tables."""

import json
import math
import struct
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import TypeVar

Key = TypeVar("Key", int, str)

_TABLE_SIZES = (2, 4, 6, 8, 10, 12, 17, 23, 29, 37, 47, 59, 73, 97, 127, 167, 223, 293, 389, 521, 691, 919, 1223)
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {9: "\\t", 10: "\\n", 13: "\\r", 34: '\\"', 92: "\\\\"}


def float32(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", float(number)))[0])
    except OverflowError:
        return math.inf


def divide(top: int, bottom: int) -> float:
    return float32(float32(top) / float32(bottom))


def fixed(number: float, places: int) -> str:
    """`%.Nf`, with ties rounded up."""
    return str(Decimal(number).quantize(Decimal(10) ** -places, context=Context(50, ROUND_HALF_UP)))


def significant(number: float, digits: int) -> str:
    """`%.Ng`, with ties rounded up."""
    return f"{float(Context(digits, ROUND_HALF_UP).create_decimal(number)):.{digits}g}"


def dumps(value: object) -> str:
    """The JSON text that a policy's hash is taken over."""
    match value:
        case dict():
            return "{" + ", ".join(f"{dumps(key)}: {dumps(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(dumps, value)) + "]"
        case str():
            return f'"{value.translate(_ESCAPES)}"'
        case float():
            return repr(float(significant(value, 7)))
    return json.dumps(value)


def table_order(keys: Iterable[Key]) -> list[Key]:
    """The order in which a set or dict filled with these keys is walked.

    It decides which of several wrong credentials or unlisted addresses a refusal names.
    """
    distinct = list(dict.fromkeys(keys))
    if len(distinct) < 2 or len(distinct) > _TABLE_SIZES[-1]:
        return distinct
    hashes = {key: _hash(key) for key in distinct}
    walked: list[Key] = []
    for size in _TABLE_SIZES:
        table: list[Key | None] = [None] * size
        for key in walked + distinct[len(walked) : size]:
            slot = hashes[key] % size
            while table[slot] is not None:
                slot = (slot + 1) % size
            table[slot] = key
        walked = [key for key in table if key is not None]
        if size >= len(distinct):
            break
    return walked


def _hash(key: int | str) -> int:
    if isinstance(key, int):
        return key
    value = 5381
    for byte in key.encode(errors="replace"):
        value = (value * 33 ^ byte) & 0xFFFF
    return value or 1
