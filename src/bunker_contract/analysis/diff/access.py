"""Which rules of two policies a caller reaches with a kind of payment, whatever its amount."""

from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import NamedTuple

from coldcard_model import Policy, Rule

from ..periods import greatest_advantage
from ..requests.callers import Caller, approves, smallest_callers, welcomes
from ..requests.sketches import Sketch, boldest, ceiling, could_object, distinct_payees
from .new_payments import MOST_CALLERS, Undecided

MOST_STEPS = 20_000
"""How many combinations of rules are tried for one pair of policies."""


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


class Access:
    """Asks the model each such question once. An index is that of a wider rule."""

    def __init__(self, wider: Policy, narrower: Policy, stranger: str) -> None:
        self.wider = wider
        self.narrower = narrower
        self.advantage = Fraction(1)
        """How many more budgets the wider policy's period can fit into a span."""
        if wider.period and narrower.period:
            self.advantage = greatest_advantage(wider.period, narrower.period)
        self._boldest = [boldest(wider, rule, stranger) for rule in wider.rules]
        self._conditions = [_without_limits(rule) for rule in narrower.rules]
        self._every_rule = (*wider.rules, *narrower.rules)
        self._steps = 0
        self.callers = cache(self._find_callers)
        self.kinds = cache(self._find_kinds)
        self.signers = cache(self._find_signers)
        self.approvers = cache(self._find_approvers)
        self.twins = cache(self._find_twins)
        self.covering = cache(self._find_covering)

    def open_to(self, sats: int) -> Reach:
        """The rules whose limits leave room for a payment of this size."""
        wider = (index for index, kind in enumerate(self._boldest) if kind.sats >= sats)
        rivals = enumerate(self.narrower.rules)
        narrower = (index for index, rule in rivals if ceiling(rule) >= sats)
        return Reach(frozenset(wider), frozenset(narrower))

    def count_step(self) -> None:
        """Raises Undecided once the searches on this pair have gone on for too long."""
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise Undecided(f"over {MOST_STEPS:,} combinations of budgets would be needed")

    def _find_callers(self, index: int) -> list[Caller]:
        callers = smallest_callers(self.wider.rules[index], self._every_rule)
        found = list(islice(callers, MOST_CALLERS))
        if next(callers, None):
            raise Undecided(f"more than {MOST_CALLERS:,} sets of its users would have to be tried")
        return found

    def _find_kinds(self, index: int) -> list[Sketch]:
        """A rule's boldest payments of one sat, as far as rules tell them apart."""
        bold = replace(self._boldest[index], sats=1, data=False, warning=False)
        wallets = [bold.wallet] if self.wider.rules[index].wallet else [None, bold.wallet]
        if not any(rule.wallet for rule in self._every_rule):
            wallets = [None]
        kinds: dict[Reach, Sketch] = {}
        for wallet in wallets:
            for payee in distinct_payees(bold.payees, self._every_rule):
                kind = replace(bold, wallet=wallet, payees=(payee,))
                kinds.setdefault(self.signers(kind), kind)
        return list(kinds.values())

    def _find_signers(self, kind: Sketch) -> Reach:
        def signers(policy: Policy) -> frozenset[int]:
            rules = enumerate(policy.rules)
            return frozenset(index for index, rule in rules if not could_object(policy, rule, kind))

        return Reach(signers(self.wider), signers(self.narrower))

    def _find_approvers(self, caller: Caller) -> Reach:
        def approvers(policy: Policy) -> frozenset[int]:
            rules = enumerate(policy.rules)
            return frozenset(index for index, rule in rules if approves(rule, caller))

        return Reach(approvers(self.wider), approvers(self.narrower))

    def _find_twins(self, index: int) -> set[int]:
        """The narrower rules that differ from it in nothing but their limits."""
        conditions = _without_limits(self.wider.rules[index])
        return {rival for rival, other in enumerate(self._conditions) if other == conditions}

    def _find_covering(self, index: int) -> set[int]:
        """The narrower rules that all who reach it reach too."""
        rule = self.wider.rules[index]
        rivals = self.narrower.rules
        signing = frozenset.intersection(
            *(self.signers(kind).narrower for kind in self.kinds(index))
        )
        return {rival for rival in signing if welcomes(rivals[rival], rule)}


def _without_limits(rule: Rule) -> Rule:
    return replace(rule, max_amount=None, per_period=None)
