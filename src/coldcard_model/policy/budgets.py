"""What each rule has spent in the running period."""

from ..firmware.ticks import TICK_WRAP_SECONDS, whole_seconds
from .policy import Policy


class Budgets:
    """All rules share one period. It opens with the first spend under any rule that has a budget.

    There is no clock inside: `ticks` are the seconds since the device was switched on. On a
    hardware profile they wrap as the device's do.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._ends: int | None = None
        """By the device's own count of seconds."""
        self._due = 0.0
        """In ticks, which do not wrap."""
        self.spent = [0] * len(policy.rules)
        """By rule, in sats."""

    def seconds_left(self, ticks: float) -> int:
        """Of the period, or 0 if none is running. Unlike `roll`, this changes nothing."""
        if self._ends is None:
            return 0
        # The device's screen keeps looking at the period, so an end before the wrap is not missed.
        if self._ends < TICK_WRAP_SECONDS and ticks >= self._due:
            return 0
        return max(self._ends - whole_seconds(ticks, self._policy.firmware), 0)

    def roll(self, ticks: float) -> int:
        """Renews the budgets if their period is over, and gives `seconds_left`."""
        seconds_left = self.seconds_left(ticks)
        if self._ends is not None and not seconds_left:
            self._ends = None
            self.spent = [0] * len(self.spent)
        return seconds_left

    def spend(self, rule_index: int, sats: int, ticks: float) -> None:
        """Counts a signed payment, if its rule has a budget. Even one of 0 sats opens a period."""
        policy = self._policy
        if policy.period is None or policy.rules[rule_index].per_period is None:
            return
        self.spent[rule_index] += sats
        if self._ends is None:
            self._ends = whole_seconds(ticks, policy.firmware) + policy.period * 60
            self._due = ticks + policy.period * 60

    def exhaust(self, ticks: float) -> None:
        """Uses every budget up, as a boot into HSM mode does so that rebooting refills none."""
        for index, rule in enumerate(self._policy.rules):
            if rule.per_period:
                self.spend(index, rule.per_period, ticks)
