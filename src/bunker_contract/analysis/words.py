"""Amounts, spans of time and lists, as the answers write them."""

from collections.abc import Iterable
from datetime import UTC, datetime

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": 1}


def duration(seconds: float) -> str:
    """Such as `1 d 2 h 5 s`, to the second."""
    left = int(seconds)
    parts = []
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count:,} {unit}")
    return " ".join(parts) or "0 s"


def counted(number: int, noun: str) -> str:
    """Such as `1 sat` or `5,000 sats`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """Such as `alice, bob and carol`."""
    *others, last = items
    if not others:
        return last
    return f"{', '.join(others)} {conjunction} {last}"


def rule_numbers(numbers: Iterable[int]) -> str:
    """Such as `rule #1 and rule #3`."""
    return listed(f"rule #{number}" for number in numbers)


def moment(time: datetime) -> str:
    """Such as `2026-01-31 14:05:00`, in UTC."""
    return time.astimezone(UTC).isoformat(" ")[:19]
