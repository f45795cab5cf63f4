"""The callers who can move more under one policy than another ever lets them.

A payment that overflows one rule's budget falls through to the next, and a caller can make payments
as small as they like. So whatever the order of the rules, a caller can take in each period the sum
of the budgets of all the rules that they reach, and without limit if one of those has none.

What a caller reaches depends on their approvals and on the kinds of payment that they are content
with: money that may only go to the cold wallet is of no use to a thief. So this searches over sets
of kinds, with one kind for each rule of the wider policy, the boldest that it signs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import NamedTuple

from coldcard_model import Policy, Rule

from ..periods import greatest_advantage
from ..requests.callers import Caller, approves, least_welcome_caller, smallest_callers
from ..requests.sketches import Sketch, boldest, ceiling, could_object, distinct_payees
from .new_payments import MOST_CALLERS, Undecided

MOST_STEPS = 20_000
"""How many combinations of rules one search tries."""


class Reach(NamedTuple):
    """Rules of the two policies, by index."""

    wider: frozenset[int] = frozenset()
    narrower: frozenset[int] = frozenset()

    def union(self, other: "Reach") -> "Reach":
        """The rules in either."""
        return Reach(self.wider | other.wider, self.narrower | other.narrower)

    def common(self, other: "Reach") -> "Reach":
        """The rules in both."""
        return Reach(self.wider & other.wider, self.narrower & other.narrower)


@dataclass(frozen=True)
class Raid:
    """A caller, the kinds of payment that they make, and the rules that sign those for them."""

    caller: Caller
    kinds: tuple[Sketch, ...]
    reach: Reach


class RaidSearch:
    """Finds raids, in payments of at least `smallest` sats, that gain under the wider policy."""

    def __init__(self, wider: Policy, narrower: Policy, stranger: str, smallest: int) -> None:
        self._smallest = smallest
        self._wider = wider
        self._narrower = narrower
        self._stranger = stranger
        self._every_rule = (*wider.rules, *narrower.rules)
        self._steps = 0
        self._kinds = cache(self._find_kinds)
        self._callers = cache(self._find_callers)
        self._signers = cache(self._find_signers)
        self._approvers = cache(self._find_approvers)
        advantage = Fraction(1)
        if wider.period and narrower.period:
            advantage = greatest_advantage(wider.period, narrower.period)
        # A raid gains if the worth of the wider rules that it reaches exceeds the narrower's cost.
        self._cost = {
            index: rule.per_period * advantage.denominator
            for index, rule in enumerate(narrower.rules)
            if rule.per_period is not None
        }
        endless = sum(self._cost.values()) + 1
        self._worth = {
            index: endless if rule.per_period is None else rule.per_period * advantage.numerator
            for index, rule in enumerate(wider.rules)
            if boldest(wider, rule, stranger).sats >= smallest
        }
        self._offsets = self._offset_budgets()

    def suspects(self) -> set[int]:
        """The wider rules whose budgets are not made up for. Every gaining raid reaches one."""
        return {index for index in self._worth if self._could_add(index, Reach()) > 0}

    def raid_through(self, first: int) -> Raid | None:
        """A gaining raid that reaches this rule, or None if there is none. Raises Undecided."""
        order = [first, *(index for index in self._worth if index != first)]
        pending = [(raid, 1) for raid in self._extensions(Raid(Caller(), (), Reach()), first)]
        while pending:
            # Breadth first, so that the example is the simplest.
            raid, position = pending.pop(0)
            gain = self._gain(raid.reach)
            if gain > 0:
                return raid
            others = [index for index in order[position:] if index not in raid.reach.wider]
            hopes = [self._could_add(index, raid.reach) for index in others]
            for place, index in enumerate(others):
                if gain + sum(hopes[place:]) <= 0:
                    break
                following = order.index(index) + 1
                pending += [(each, following) for each in self._extensions(raid, index)]
        return None

    def _gain(self, reach: Reach) -> int:
        worth = sum(self._worth[index] for index in reach.wider)
        return worth - sum(self._cost[index] for index in reach.narrower)

    def _could_add(self, index: int, reach: Reach) -> int:
        """The most that reaching one more rule can add to a raid's gain."""
        offsets = self._offsets[index]
        unpaid = sum(part for rival, part in offsets.items() if rival not in reach.narrower)
        return self._worth[index] - unpaid

    def _offset_budgets(self) -> dict[int, dict[int, int]]:
        """Set each wider budget against narrower ones that whoever reaches it also reaches.

        This only bounds the search, so it need not be the best such assignment.
        """
        spare = dict(self._cost)
        offsets: dict[int, dict[int, int]] = {index: {} for index in self._worth}
        for unchanged_only in (True, False):
            for index, worth in self._worth.items():
                rule = self._wider.rules[index]
                owed = worth - sum(offsets[index].values())
                for rival, other in enumerate(self._narrower.rules):
                    if not owed:
                        break
                    if not spare.get(rival, 1):
                        continue
                    if self._alike(rule, other) or (
                        not unchanged_only and self._covers(index, rival)
                    ):
                        part = min(owed, spare.get(rival, owed))
                        offsets[index][rival] = offsets[index].get(rival, 0) + part
                        owed -= part
                        if rival in spare:
                            spare[rival] -= part
        return offsets

    def _alike(self, rule: Rule, other: Rule) -> bool:
        """Whether they differ in nothing but their limits, which both leave room for a payment."""
        with_same_limits = replace(rule, max_amount=other.max_amount, per_period=other.per_period)
        return with_same_limits == other and ceiling(other) >= self._smallest

    def _covers(self, index: int, rival: int) -> bool:
        """Whether all who reach the wider rule reach the narrower one too."""
        other = self._narrower.rules[rival]
        caller = least_welcome_caller(self._wider.rules[index], other)
        return approves(self._narrower, other, caller) and all(
            rival in self._signers(kind).narrower for kind in self._kinds(index)
        )

    def _extensions(self, raid: Raid, index: int) -> Iterator[Raid]:
        """The raid, widened in each smallest way that reaches one more rule."""
        signers = Reach()
        for kind in raid.kinds:
            signers = signers.union(self._signers(kind))
        for more in self._callers(index):
            caller = raid.caller.joined(more)
            for kind in self._kinds(index):
                self._steps += 1
                if self._steps > MOST_STEPS:
                    raise Undecided(f"over {MOST_STEPS:,} combinations of budgets would be needed")
                reach = signers.union(self._signers(kind)).common(self._approvers(caller))
                # Where the narrower policy has no limit, there is nothing to gain.
                if reach.narrower <= self._cost.keys():
                    yield Raid(caller, (*raid.kinds, kind), reach)

    def _find_callers(self, index: int) -> list[Caller]:
        callers = smallest_callers(self._wider.rules[index], self._every_rule)
        found = list(islice(callers, MOST_CALLERS))
        if next(callers, None):
            raise Undecided(f"more than {MOST_CALLERS:,} sets of its users would have to be tried")
        return found

    def _find_kinds(self, index: int) -> list[Sketch]:
        """A rule's smallest and otherwise boldest payments, as far as rules tell them apart."""
        rule = self._wider.rules[index]
        bold = replace(
            boldest(self._wider, rule, self._stranger),
            sats=self._smallest,
            data=False,
            warning=False,
        )
        wallets = [bold.wallet] if rule.wallet else [None, bold.wallet]
        kinds: dict[Reach, Sketch] = {}
        for wallet in wallets:
            for payee in distinct_payees(bold.payees, self._every_rule):
                kind = replace(bold, wallet=wallet, payees=(payee,))
                kinds.setdefault(self._signers(kind), kind)
        return list(kinds.values())

    def _find_signers(self, kind: Sketch) -> Reach:
        def signers(policy: Policy) -> frozenset[int]:
            rules = enumerate(policy.rules)
            return frozenset(index for index, rule in rules if not could_object(policy, rule, kind))

        return Reach(signers(self._wider) & frozenset(self._worth), signers(self._narrower))

    def _find_approvers(self, caller: Caller) -> Reach:
        def approvers(policy: Policy) -> frozenset[int]:
            rules = enumerate(policy.rules)
            return frozenset(index for index, rule in rules if approves(policy, rule, caller))

        return Reach(approvers(self._wider), approvers(self._narrower))


def smallest_payments(narrower: Policy) -> list[int]:
    """One sat, and one more than each cap that has no budget behind it.

    Such a cap lets any sum through, but a signature at a time. A budget for larger payments still
    decides how fast the wallet can be emptied.
    """
    caps = {rule.max_amount or 0 for rule in narrower.rules if rule.per_period is None}
    return [cap + 1 for cap in sorted({0, *caps})]
