"""A policy's budgets through the time of a backtest: their peaks, their use, and the tick wraps."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from coldcard_model import TICK_WRAP_SECONDS, Budgets, Policy

from ..words import DAY, HOUR, MINUTE, WEEK, moment

_MOST_SLICES = 40
_SLICE_LENGTHS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, WEEK, 30 * DAY, 365 * DAY)
_ONE_TICK = 0.001


@dataclass
class Slice:
    """One stretch of time."""

    start: datetime
    spent: list[int]
    """By rule, the highest that the period's spending stood in it."""
    signed: int = 0
    refused: int = 0


class Timeline:
    """Follows the payments in the order of time. Ticks are seconds since the boot."""

    def __init__(self, policy: Policy, booted: datetime, first: datetime, last: datetime) -> None:
        self.slices: list[Slice] = []
        self.peaks: list[tuple[int, datetime | None]] = [(0, None)] * len(policy.rules)
        """By rule, the most spent in a period and when."""
        self.open_at_wrap: datetime | None = None
        self._policy = policy
        self._budgets = Budgets(policy)
        self._booted = booted
        self._now = first
        self._ticks = 0.0
        self._wraps = 0
        span = (last - first).total_seconds()
        lengths = (length for length in _SLICE_LENGTHS if span < length * _MOST_SLICES)
        self._slice_length = next(lengths, span / _MOST_SLICES)
        self._next_slice = (first - booted).total_seconds() - first.timestamp() % self._slice_length
        self._next_wrap = TICK_WRAP_SECONDS - _ONE_TICK

    def spent_at(self, time: datetime) -> list[int]:
        """Move on to a time, and give what each rule has spent in the period that is open then."""
        self._now = time
        self._ticks = (time - self._booted).total_seconds()
        while min(self._next_slice, self._next_wrap) <= self._ticks:
            if self._next_slice < self._next_wrap:
                self._start_slice()
            else:
                self._pass_wrap()
        self._budgets.roll(self._ticks)
        return self._budgets.spent

    def record(self, rule: int | None, sats: int) -> None:
        """Count a payment at the time last given: signed by the rule of this number, or refused."""
        current = self.slices[-1]
        if rule is None:
            current.refused += 1
            return
        current.signed += 1
        index = rule - 1
        self._budgets.spend(index, sats, self._ticks)
        spent = self._budgets.spent[index]
        current.spent[index] = max(current.spent[index], spent)
        if spent > self.peaks[index][0]:
            self.peaks[index] = (spent, self._now)

    def notes(self) -> Iterator[str]:
        """Whether the wrap of the tick count would have mattered."""
        if not self._wraps or not any(rule.per_period for rule in self._policy.rules):
            return
        booted = moment(self._booted)
        wraps = f"A real Coldcard's tick count wraps every 12.4 days from its boot, here {booted}"
        if self.open_at_wrap is None:
            yield f"{wraps}. No period was open at a wrap; one that is never ends."
            return
        counted = "That is counted here."
        if not self._policy.firmware.hardware:
            counted = "That is not counted here; --hardware counts it."
        yield (
            f"{wraps}. A period was open at the wrap of {moment(self.open_at_wrap)}, so the "
            f"budgets would not have renewed again until a reboot. {counted}"
        )

    def _start_slice(self) -> None:
        self._budgets.roll(max(self._next_slice, 0))
        self.slices.append(Slice(self._time_of(self._next_slice), list(self._budgets.spent)))
        self._next_slice += self._slice_length

    def _pass_wrap(self) -> None:
        if self._budgets.roll(self._next_wrap) and self.open_at_wrap is None:
            self.open_at_wrap = self._time_of(self._next_wrap)
        self._wraps += 1
        self._next_wrap += TICK_WRAP_SECONDS

    def _time_of(self, ticks: float) -> datetime:
        return (self._booted + timedelta(seconds=ticks)).astimezone(UTC)
