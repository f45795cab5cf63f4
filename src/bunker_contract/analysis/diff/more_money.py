"""The callers who can move more under one policy than another ever lets them.

A payment that overflows one rule's budget falls through to the next, and a caller can make payments
as small as they like. So whatever the order of the rules, a caller can take in each period the sum
of the budgets of all the rules that they reach, and without limit if one of those has none.

What a caller reaches depends on their approvals and on the kinds of payment that they are content
with: money that may only go to the cold wallet is of no use to a thief. So this searches over sets
of kinds, with one kind for each rule of the wider policy, the boldest that it signs.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product

from coldcard_model import Policy

from ..requests.callers import Caller
from ..requests.sketches import Sketch
from .access import Access, Reach


@dataclass(frozen=True)
class Raid:
    """A caller, the kinds of payment that they make, and the rules that sign those for them."""

    caller: Caller
    kinds: tuple[Sketch, ...]
    reach: Reach
    smallest: int
    """No payment of theirs has fewer sats."""


class RaidSearch:
    """Finds raids, in payments of at least `smallest` sats, that gain under the wider policy."""

    def __init__(self, access: Access, smallest: int) -> None:
        self._access = access
        self._smallest = smallest
        self._open = access.open_to(smallest)
        advantage = access.advantage
        # A raid gains if the worth of the wider rules that it reaches exceeds the narrower's cost.
        self._cost = {
            index: rule.per_period * advantage.denominator
            for index, rule in enumerate(access.narrower.rules)
            if rule.per_period is not None
        }
        endless = sum(self._cost.values()) + 1
        self._worth = {
            index: endless if rule.per_period is None else rule.per_period * advantage.numerator
            for index, rule in enumerate(access.wider.rules)
            if index in self._open.wider
        }
        self._offsets = self._offset_budgets()

    def suspects(self) -> set[int]:
        """The wider rules whose budgets are not made up for. Every gaining raid reaches one."""
        return {index for index in self._worth if self._could_add(index, Reach()) > 0}

    def raid_through(self, first: int) -> Raid | None:
        """A gaining raid that reaches this rule, or None if there is none. Raises Undecided."""
        nothing = Raid(Caller(), (), Reach(), self._smallest)
        # Each raid goes with the last rule that was added, so that no set is tried in two orders.
        pending = deque((raid, -1) for raid in self._extensions(nothing, first))
        while pending:
            # Breadth first, so that the example is the simplest.
            raid, last = pending.popleft()
            gain = self._gain(raid.reach)
            if gain > 0:
                return raid
            hopes = {
                index: self._could_add(index, raid.reach)
                for index in self._worth
                if index > last and index not in raid.reach.wider
            }
            best = gain + sum(hopes.values())
            for index, hope in hopes.items():
                if best <= 0:
                    break
                pending += [(each, index) for each in self._extensions(raid, index)]
                best -= hope
        return None

    def _gain(self, reach: Reach) -> int:
        worth = sum(self._worth[index] for index in reach.wider)
        return worth - sum(self._cost[index] for index in reach.narrower)

    def _could_add(self, index: int, reach: Reach) -> int:
        """The most that reaching one more rule can add to a raid's gain."""
        offsets = self._offsets[index]
        unpaid = sum(part for rival, part in offsets.items() if rival not in reach.narrower)
        return self._worth[index] - unpaid

    def _offset_budgets(self) -> dict[int, Counter[int]]:
        """Set each wider budget against narrower ones that whoever reaches it also reaches.

        This only bounds the search, so it need not be the best such assignment.
        """
        spare = dict(self._cost)
        offsets = {index: Counter[int]() for index in self._worth}
        for rivals_of in (self._access.twins, self._access.covering):
            for index, worth in self._worth.items():
                owed = worth - offsets[index].total()
                if not owed:
                    continue
                for rival in sorted(rivals_of(index) & self._open.narrower):
                    if part := min(owed, spare.get(rival, owed)):
                        offsets[index][rival] += part
                        owed -= part
                        if rival in spare:
                            spare[rival] -= part
        return offsets

    def _extensions(self, raid: Raid, index: int) -> Iterator[Raid]:
        """The raid, widened in each smallest way that reaches one more rule."""
        access = self._access
        signers = reduce(Reach.union, map(access.signers, raid.kinds), Reach())
        for more, kind in product(access.callers(index), access.kinds(index)):
            access.count_step()
            caller = raid.caller.joined(more)
            reach = signers.union(access.signers(kind))
            reach = reach.common(access.approvers(caller)).common(self._open)
            # Where the narrower policy has no limit, there is nothing to gain.
            if reach.narrower <= self._cost.keys():
                yield Raid(caller, (*raid.kinds, kind), reach, self._smallest)


def smallest_payments(narrower: Policy) -> list[int]:
    """One sat, and one more than each cap that has no budget behind it.

    Such a cap lets any sum through, but a signature at a time. A budget for larger payments still
    decides how fast the wallet can be emptied.
    """
    caps = {rule.max_amount or 0 for rule in narrower.rules if rule.per_period is None}
    return [cap + 1 for cap in sorted({0, *caps})]
