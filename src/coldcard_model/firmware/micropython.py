"""Where MicroPython shows on the wire: its JSON, its sorting and the order of its hash tables."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from .floats import Floats

Item = TypeVar("Item")
Key = TypeVar("Key", int, str)

# fmt: off
_TABLE_SIZES = (
    2, 4, 6, 8, 10, 12, 17, 23, 29, 37, 47, 59, 73, 97, 127, 167, 223, 293, 389, 521, 691, 919,
    1223,
)
# fmt: on
_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {
    ord("\t"): "\\t",
    ord("\n"): "\\n",
    ord("\r"): "\\r",
    ord('"'): '\\"',
    ord("\\"): "\\\\",
}


class Numeral(float):
    """A JSON number that keeps its digits as its `repr`: the device's value depends on them."""

    _text: str

    def __new__(cls, text: str) -> Self:
        numeral = super().__new__(cls, text)
        numeral._text = text
        return numeral

    def __repr__(self) -> str:
        return self._text


def read_json(text: str | bytes) -> Any:
    """JSON for `load_policy`, with each fraction as it was written. Raises ValueError."""
    return json.loads(text, parse_float=Numeral)


class Written(str):
    """A part of a value that `write_json` has written already."""


def write_json(value: object, floats: Floats) -> str:
    """The text that the device saves, and takes a policy's hash over."""
    match value:
        case Written():
            return value
        case str():
            return f'"{value.translate(_ESCAPES)}"'
        case dict():
            members = (f'"{key}": {write_json(item, floats)}' for key, item in value.items())
            return "{" + ", ".join(members) + "}"
        case list() | tuple():
            return "[" + ", ".join(write_json(item, floats) for item in value) + "]"
        case float():
            return floats.numeral(value)
    return json.dumps(value)


def descending(items: Iterable[Item], key: Callable[[Item], int]) -> list[Item]:
    """`sorted(reverse=True)`. It is a quicksort, so equal items do not keep their order."""
    items = list(items)
    spans = [(0, len(items) - 1)]
    while spans:
        first, last = spans.pop()
        if first < last:
            left, right = _partition(items, key, first, last)
            spans.append((first, right))
            spans.append((left + 1, last))
    return items


def _partition(
    items: list[Item], key: Callable[[Item], int], first: int, last: int
) -> tuple[int, int]:
    """Moves the last item to its place. Gives that place, and where the larger items end."""
    pivot = key(items[last])
    left = first - 1
    right = last
    while True:
        smaller = (index for index in range(left + 1, right) if key(items[index]) < pivot)
        left = next(smaller, right)
        larger = (index for index in range(right - 1, left, -1) if key(items[index]) > pivot)
        right = next(larger, min(left, right - 1))
        if left >= right:
            items[left], items[last] = items[last], items[left]
            return left, right
        items[left], items[right] = items[right], items[left]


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
