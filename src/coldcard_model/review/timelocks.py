"""The notes that the device shows of a transaction's lock time and relative locks (BIP-68)."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from ..bitcoin.psbt import LOCKTIME_IS_TIME
from ..bitcoin.transaction import FINAL_SEQUENCE, Transaction
from ..firmware.micropython import descending

_SHOWN_LOCKS = 10
_DISABLED = 1 << 31
_BY_TIME = 1 << 22
_VALUE = 0xFFFF
_SECONDS_PER_UNIT = 512


class _Lock(NamedTuple):
    input: int
    value: int


class _LockKind(NamedTuple):
    label: str
    name: str
    of: str
    show: Callable[[int], str]


def describe_locks(tx: Transaction) -> list[str]:
    """One note for each kind of lock that takes effect."""
    notes = []
    if tx.locktime and any(txin.sequence != FINAL_SEQUENCE for txin in tx.inputs):
        notes.append(f"Abs Locktime: This tx can only be spent after {_moment(tx.locktime)}\n")
    by_height = _relative_locks(tx, 0)
    by_time = _relative_locks(tx, _BY_TIME)
    if by_height:
        notes.append(_describe(_HEIGHT, by_height, len(by_time)))
    if by_time:
        notes.append(_describe(_TIME, by_time, len(by_height)))
    return notes


def _relative_locks(tx: Transaction, kind: int) -> list[_Lock]:
    if tx.version < 2:
        return []
    return [
        _Lock(index, txin.sequence & _VALUE)
        for index, txin in enumerate(tx.inputs)
        if txin.sequence & (_DISABLED | _BY_TIME) == kind and txin.sequence & _VALUE
    ]


def _describe(kind: _LockKind, locks: list[_Lock], others: int) -> str:
    """The two kinds share the room, and each is sure of half of it."""
    shown = locks
    if len(locks) + others > _SHOWN_LOCKS:
        room = max(_SHOWN_LOCKS // 2, _SHOWN_LOCKS - others)
        shown = descending(locks, lambda lock: lock.value)[:room]
    subject = f"Input {locks[0].input}. has" if len(locks) == 1 else f"{len(locks)} inputs have"
    opening = f"{kind.label}: {subject} relative {kind.name} timelock"
    if len({lock.value for lock in shown}) == 1:
        return f"{opening} {kind.of}{kind.show(shown[0].value)}\n"
    if len(shown) < len(locks):
        opening += f". Showing only {len(shown)} with highest values"
    lines = "".join(f" {lock.input}.  {kind.show(lock.value)}\n" for lock in shown)
    return f"{opening}.\n\n{lines}"


def _moment(locktime: int) -> str:
    if locktime < LOCKTIME_IS_TIME:
        return f"block height of {locktime}"
    return f"{datetime.fromtimestamp(locktime, UTC):%Y-%m-%d %H:%M:%S} UTC (MTP)"


def _duration(units: int) -> str:
    minutes, seconds = divmod(units * _SECONDS_PER_UNIT, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = {"d": days, "h": hours, "m": minutes, "s": seconds}
    return " ".join(f"{number}{unit}" for unit, number in parts.items() if number)


_HEIGHT = _LockKind("Block height RTL", "block height", "of ", "{} blocks".format)
_TIME = _LockKind("Time-based RTL", "time-based", "of:\n ", _duration)
