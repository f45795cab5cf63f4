"""Reading a JSON object by a table of fields. The tables themselves are in `loader`."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from ..errors import PolicyError
from ..firmware import Firmware
from ..firmware.micropython import table_order
from ..firmware.problems import PolicyProblem


@dataclass
class Draft:
    """An object that is being read, and what the device knows while it reads."""

    firmware: Firmware
    users: Collection[str]
    wallets: Sequence[str]
    key: str = "the policy"
    """The field in hand."""
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    """The fields read so far, among them secrets."""

    def error(self, problem: PolicyProblem, **fields: Any) -> PolicyError:
        """The firmware's complaint about the field in hand."""
        fields["key"] = self.key
        return PolicyError(self.firmware.word(problem, **fields), problem, fields)


Reader = Callable[[Any, Draft], Any]
"""Turns a JSON value into the field's own, or raises PolicyError."""


class Field(NamedTuple):
    """A row that takes one key. Left out or null, it has its default."""

    key: str
    read: Reader
    default: Any = None


class Demand(NamedTuple):
    """A row that the fields above it must meet together."""

    holds: Callable[[dict[str, Any]], object]
    problem: PolicyProblem


Row = Field | Demand | Callable[[Draft], None]
"""The last kind raises a complaint of its own."""


def read_object(
    document: object, table: Sequence[Row], outer: Draft, *, strict: bool = True
) -> dict[str, Any]:
    """The value of each field. A table's order is the order of the firmware's complaints."""
    if not isinstance(document, dict):
        raise outer.error(PolicyProblem.NOT_AN_OBJECT)
    draft = replace(outer, values={})
    for row in table:
        if isinstance(row, Field):
            draft.key = row.key
            given = document.get(row.key)
            draft.values[row.key] = row.default if given is None else row.read(given, draft)
        elif isinstance(row, Demand):
            if not row.holds(draft.values):
                raise draft.error(row.problem)
        else:
            row(draft)
    if strict and document.keys() - draft.values.keys():
        unknown = [key for key in table_order(map(str, document)) if key not in draft.values]
        raise draft.error(PolicyProblem.UNKNOWN_KEYS, keys=", ".join(table_order(unknown)))
    return draft.values


def flag(key: str) -> Field:
    """Any JSON value will do, so the string "false" is true."""
    return Field(key, _read_flag, default=False)


def integer(key: str, low: int, high: int | Callable[[Draft], int]) -> Field:
    """A whole number within bounds. The upper one may depend on earlier fields."""
    return Field(key, partial(_read_integer, low, high))


def percentage(key: str) -> Field:
    """A number from 0 to 100."""
    return Field(key, _read_percentage)


def text(key: str, shortest: int, longest: int) -> Field:
    """A string of bounded length."""
    return Field(key, partial(_read_text, shortest, longest))


def list_of(key: str, read_item: Reader) -> Field:
    """A list. Anything empty or false stands for the empty one."""
    return Field(key, partial(_read_list, read_item), default=())


def _read_flag(value: object, draft: Draft) -> bool:
    return bool(value)


def _read_integer(low: int, high: int | Callable[[Draft], int], value: object, draft: Draft) -> int:
    number = _number(value, draft)
    if number is None or number % 1:
        raise draft.error(PolicyProblem.NOT_AN_INTEGER)
    if callable(high):
        high = high(draft)
    _require_between(number, low, high, draft)
    return int(number)


def _read_percentage(value: object, draft: Draft) -> float:
    number = _number(value, draft)
    if number is None:
        raise draft.error(PolicyProblem.NOT_A_NUMBER)
    _require_between(number, 0, 100, draft)
    return float(number)


def _read_text(shortest: int, longest: int, value: object, draft: Draft) -> str:
    if not isinstance(value, str):
        raise draft.error(PolicyProblem.NOT_TEXT)
    if not shortest <= len(value) <= longest:
        raise draft.error(PolicyProblem.WRONG_LENGTH, low=shortest, high=longest)
    return value.encode(errors="replace").decode()


def _read_list(read_item: Reader, value: object, draft: Draft) -> tuple[Any, ...]:
    if not value:
        return ()
    if not isinstance(value, list):
        raise draft.error(PolicyProblem.NOT_A_LIST)
    return tuple(read_item(item, draft) for item in value)


def _number(value: object, draft: Draft) -> float | None:
    """What the device makes of a JSON number: a fraction goes through its own parser."""
    if isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return draft.firmware.floats.parse(repr(value))
    return None


def _require_between(number: float, low: int, high: int, draft: Draft) -> None:
    if high < low:
        raise draft.error(PolicyProblem.NO_RANGE)
    if not low <= number <= high:
        raise draft.error(PolicyProblem.OUT_OF_RANGE, low=low, high=high)
