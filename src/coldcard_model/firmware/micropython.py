"""Where MicroPython shows on the wire: its numbers, its JSON, its sorting and the order of its hash tables."""

import json
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import reduce
from typing import Any, TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", int, str)

_TABLE_SIZES = (
    2,
    4,
    6,
    8,
    10,
    12,
    17,
    23,
    29,
    37,
    47,
    59,
    73,
    97,
    127,
    167,
    223,
    293,
    389,
    521,
    691,
    919,
    1223,
)
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {
    9: "\\t",
    10: "\\n",
    13: "\\r",
    34: '\\"',
    92: "\\\\",
}


def fixed(number: float, places: int) -> str:
    """`%.Nf`."""
    return f"{_rounded(number, lambda exponent: exponent + 1 + places):.{places}f}"


def significant(number: float, digits: int) -> str:
    """`%.Ng`, for numbers that need no exponent."""
    return f"{_rounded(number, lambda exponent: digits).normalize():f}"


def _rounded(number: float, digit_count: Callable[[int], int]) -> Decimal:
    """Digits are peeled off by repeated multiplication, and its errors show: 99.5 is 99.50000000000001."""
    exponent = 0
    for power in (256, 128, 64, 32, 16, 8, 4, 2, 1):
        up, down = float(f"1e{power}"), float(f"1e-{power}")
        if exponent >= 0 and number >= up:
            number, exponent = number * down, exponent + power
        elif exponent <= 0 and 0 < number < down:
            number, exponent = number * up, exponent - power
    if exponent <= 0 and 0 < number < 1:
        number, exponent = (
            (1.0, exponent) if number >= 0.999999999995 else (number * 10, exponent - 1)
        )
    value, count = 0, digit_count(exponent)
    for _ in range(count):
        value, number = value * 10 + int(number), (number - int(number)) * 10
    return Decimal(value + (count >= 0 and number >= 5)).scaleb(exponent + 1 - count)


def loads(text: str) -> Any:
    """JSON as it is read back from flash: a long fraction is summed up digit by digit, with errors of its own."""

    def read_float(digits: str) -> float:
        whole, _, fraction = digits.partition(".")
        return reduce(lambda total, digit: total * 10 + int(digit), whole + fraction, 0.0) / float(
            f"1e{len(fraction)}"
        )

    return json.loads(text, parse_float=read_float)


def descending(items: Iterable[Item], key: Callable[[Item], int]) -> list[Item]:
    """`sorted(reverse=True)`. It is a quicksort, so equal items do not keep their order."""
    items = list(items)
    spans = [(0, len(items) - 1)]
    while spans:
        first, last = spans.pop()
        if first >= last:
            continue
        pivot, left, right = key(items[last]), first - 1, last
        while True:
            left = next(
                (index for index in range(left + 1, right) if key(items[index]) < pivot), right
            )
            right = next(
                (index for index in range(right - 1, left, -1) if key(items[index]) > pivot),
                min(left, right - 1),
            )
            if left >= right:
                break
            items[left], items[right] = items[right], items[left]
        items[left], items[last] = items[last], items[left]
        spans += (first, right), (left + 1, last)
    return items


def dumps(value: object) -> str:
    """The JSON text that a policy's hash is taken over."""
    match value:
        case dict():
            return (
                "{" + ", ".join(f"{dumps(key)}: {dumps(item)}" for key, item in value.items()) + "}"
            )
        case list() | tuple():
            return "[" + ", ".join(map(dumps, value)) + "]"
        case str():
            return f'"{value.translate(_ESCAPES)}"'
        case float():
            return text if "." in (text := significant(value, 16)) else f"{text}.0"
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
