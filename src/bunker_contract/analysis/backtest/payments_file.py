"""Past payments, from a CSV file as a spreadsheet or a database exports it."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from .cells import DateOrder, TimeReader, read_sats

MAX_FILE_BYTES = 200_000_000

_COLUMNS = ("time", "sats", "address", "users")
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_BETWEEN_USERS = re.compile(r"[,;|+\n]")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)


class PaymentsFileError(ValueError):
    """A file of payments cannot be read. The text names the file, the row and the cause."""


class PastPayment(NamedTuple):
    """One payment to try a policy on."""

    time: datetime
    """With its zone."""
    sats: int
    address: str = ""
    users: tuple[str, ...] = ()
    """Those who approved it."""


class _Row(NamedTuple):
    number: int
    time: str
    sats: str
    address: str
    users: str


def read_payments(
    path: str | PathLike[str], *, dates: DateOrder | None = None
) -> list[PastPayment]:
    """Read the columns `time` and `sats`, and `address` and `users` if they are there.

    Times without a zone are UTC. `dates` says whether 3/2/2026 is day first (`"dmy"`) or month
    first (`"mdy"`), for a file in which no date settles that. Raises PaymentsFileError.
    """
    try:
        text = _read_text(Path(path))
        delimiter, header_row = _find_header(text)
        rows = list(_rows(text, delimiter, header_row))
        return _payments(rows, delimiter, dates)
    except OSError as error:
        raise PaymentsFileError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise PaymentsFileError(f"{path}: {error}") from None


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"larger than {MAX_FILE_BYTES:,} bytes")
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        raise ValueError("this is a workbook: save it as CSV")
    # A byte that is no UTF-8 is harmless in a column of notes, and shows in any other.
    return content.decode(json.detect_encoding(content), errors="replace")


def _records(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise ValueError(f"row {number + 1}: its quotes do not pair up ({error})") from None


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter, and the number of the row that names the columns."""
    top = text[: csv.field_size_limit()]
    for delimiter in _DELIMITERS:
        for number, cells in islice(_records(top, delimiter, strict=False), _LINES_ABOVE_HEADER):
            if {"time", "sats"} <= set(_names(cells)):
                return delimiter, number
    if not top.strip():
        raise ValueError("the file is empty")
    first_line = top.strip().splitlines()[0][:80]
    raise ValueError(f"no row names the columns `time` and `sats`; it begins {first_line!r}")


def _rows(text: str, delimiter: str, header_row: int) -> Iterator[_Row]:
    records = islice(_records(text, delimiter, strict=True), header_row - 1, None)
    names = _names(next(records)[1])
    for name in _COLUMNS:
        if names.count(name) > 1:
            raise ValueError(f"row {header_row}: two columns are named `{name}`")
    width = len(names)
    # A column that is not there reads the blank cell past the end of each row.
    places = [names.index(name) if name in names else width for name in _COLUMNS]
    for number, cells in records:
        if not "".join(cells).strip():
            continue
        if len(cells) > width:
            raise ValueError(
                f"row {number}: it has {len(cells)} cells, and the header {width}; "
                f"put quotes around a cell that holds {delimiter!r}"
            )
        cells += [""] * (width + 1 - len(cells))
        yield _Row(number, *[cells[place].strip() for place in places])


def _payments(rows: list[_Row], delimiter: str, dates: DateOrder | None) -> list[PastPayment]:
    if rows and _TOTAL.fullmatch(rows[-1].time):
        rows.pop()
    if not rows:
        raise ValueError("there are no payments below the header")
    times = TimeReader([row.time for row in rows], dates)
    first_has_zone = None
    payments = []
    for row in rows:
        try:
            time = times.read(row.time)
            sats = read_sats(row.sats, delimiter)
            has_zone = time.tzinfo is not None
            if first_has_zone is None:
                first_has_zone = has_zone
            if has_zone != first_has_zone:
                raise ValueError(
                    f"the time {row.time!r} is ambiguous beside {rows[0].time!r}: "
                    "give a zone in every row or in none"
                )
            time = time.astimezone(UTC) if has_zone else time.replace(tzinfo=UTC)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"row {row.number}: {error}") from None
        payments.append(PastPayment(time, sats, row.address, _users(row.users)))
    return payments


@lru_cache(maxsize=1024)
def _users(cell: str) -> tuple[str, ...]:
    names = _BETWEEN_USERS.split(unicodedata.normalize("NFC", cell))
    return tuple(filter(None, map(str.strip, names)))
