"""Times and amounts as spreadsheets write them. What could mean two things is refused."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Literal

from coldcard_model import MAX_SATS

DateOrder = Literal["dmy", "mdy"]

_NUMBER = re.compile(r"\d{1,13}(?:[.,]\d+)?")
_DAY_AND_CLOCK = re.compile(
    r"(?P<day>.+?)"
    r"(?:[,T\s]+(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:\.\d+)?)?)\s*(?P<half>[AP]M)?"
    r"\s*(?P<zone>UTC|GMT|Z)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_PLAIN_FORMATS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
)
_ORDERED_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"),
    "mdy": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"),
}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (39_816, 73_050)  # the years 2009 to 2099
_FIRST_MILLISECOND_COUNT = 10**11

_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[,.'\u2019_\s])\d{3}(?:(?P=mark)\d{3})*")
_ZERO_CENTS = re.compile(r"[.,]00?$")
_EXPONENT = re.compile(r"\d(?:[.,]\d{1,20})?e\+?\d\d?", re.IGNORECASE)
_FRACTION = re.compile(r"\d*[.,]\d+|[\d.,]+e-\d+|.*(?:btc|\u20bf).*", re.IGNORECASE)
_UNIT = re.compile(r"\s*sat(?:oshi)?s?$", re.IGNORECASE)
# Under this, nothing can be paid, so `2.0` is BTC, while `9000.0` is a formatted number of sats.
DUST_SATS = 294


class TimeReader:
    """Reads one column of times. The column as a whole says whether 3/2/2026 is in March."""

    def __init__(self, column: list[str], order: DateOrder | None) -> None:
        self._column = column
        self._order = order
        self._days: dict[str, date] = {}
        self._counts_days = all(map(_is_spreadsheet_day, column))

    def read(self, text: str) -> datetime:
        """Naive if the text names no zone. Raises ValueError."""
        if _NUMBER.fullmatch(text):
            return self._from_number(text)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self._from_parts(text)

    def _from_number(self, text: str) -> datetime:
        if len(text) == len("20260131"):
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        number = float(text.replace(",", "."))
        if self._counts_days:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
        if number >= _FIRST_MILLISECOND_COUNT:
            number /= 1000
        return datetime.fromtimestamp(number, UTC)

    def _from_parts(self, text: str) -> datetime:
        parts = _DAY_AND_CLOCK.fullmatch(text)
        if parts is None:
            raise _not_a_time(text)
        if parts["day"] not in self._days:
            self._days[parts["day"]] = self._read_day(parts["day"], text)
        hour = int(parts["hour"] or 0)
        if parts["half"]:
            hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
        offset = parts["offset"] or (parts["zone"] and "Z") or ""
        clock = f"{hour:02}:{parts['rest'] or '00'}{offset}"
        try:
            return datetime.fromisoformat(f"{self._days[parts['day']]}T{clock}")
        except ValueError:
            raise _not_a_time(text) from None

    def _read_day(self, day: str, text: str) -> date:
        if plain := _parse_day(day, _PLAIN_FORMATS):
            return plain
        readings = _readings(day)
        if not readings:
            raise _not_a_time(text)
        self._order = self._order or self._order_in_column()
        if self._order is None:
            if len(set(readings.values())) == 1:
                return next(iter(readings.values()))
            raise ValueError(
                f"the date {day!r} is ambiguous: {readings['dmy']:%d %B} or "
                f"{readings['mdy']:%d %B}? Write it as YYYY-MM-DD, or give --dates dmy or mdy"
            )
        if self._order not in readings:
            raise ValueError(f"the date {day!r} is not in the order of the others, {self._order}")
        return readings[self._order]

    def _order_in_column(self) -> DateOrder | None:
        """That of the first date that can be read in only one way."""
        cells = filter(None, map(_DAY_AND_CLOCK.fullmatch, self._column))
        for day in dict.fromkeys(cell["day"] for cell in cells):
            readings = _readings(day)
            if len(readings) == 1:
                return next(iter(readings))
        return None


def read_sats(text: str, delimiter: str) -> int:
    """A whole number of sats, from a file with this delimiter. Raises ValueError."""
    sats = int(text) if text.isdecimal() and len(text) < 20 else _formatted_sats(text, delimiter)
    if sats > MAX_SATS:
        raise ValueError(f"the amount {text!r} is more than all the sats there are")
    return sats


def _formatted_sats(text: str, delimiter: str) -> int:
    number = _UNIT.sub("", text)
    whole, had_cents = _ZERO_CENTS.subn("", number)
    if whole.isdecimal() and len(whole) < 20 and not (had_cents and int(whole) < DUST_SATS):
        return int(whole)
    if grouped := _GROUPED.fullmatch(whole):
        mark = grouped["mark"]
        # Where semicolons part the fields, the comma is the decimal mark as a rule.
        may_be_decimal = mark == "." or (mark == "," and delimiter == ";")
        if may_be_decimal and whole.count(mark) == 1 and not had_cents:
            raise ValueError(
                f"the amount {text!r} looks like BTC, or has a thousands separator: "
                "write whole sats without one"
            )
        return int(whole.replace(mark, ""))
    if _EXPONENT.fullmatch(number):
        sats = Decimal(number.replace(",", "."))
        if sats == int(sats) and sats >= DUST_SATS:
            return int(sats)
    if _FRACTION.fullmatch(number):
        raise ValueError(f"the amount {text!r} looks like BTC: write whole sats (BTC x 100000000)")
    if number.startswith(("-", "\u2212", "(")):
        raise ValueError(f"the amount {text!r} is negative: list what was paid, without a sign")
    raise ValueError(f"the amount {text!r} is not a whole number of sats")


def _is_spreadsheet_day(text: str) -> bool:
    first, last = _SPREADSHEET_DAYS
    return bool(_NUMBER.fullmatch(text)) and first <= float(text.replace(",", ".")) <= last


def _readings(day: str) -> dict[DateOrder, date]:
    parsed = {order: _parse_day(day, formats) for order, formats in _ORDERED_FORMATS.items()}
    return {order: reading for order, reading in parsed.items() if reading}


def _parse_day(day: str, formats: Iterable[str]) -> date | None:
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(day, form).date()
    return None


def _not_a_time(text: str) -> ValueError:
    return ValueError(f"the time {text!r} cannot be read: write it like 2026-01-31 14:05:00")
