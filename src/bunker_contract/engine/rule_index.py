"""Which rules sign a probe, without asking every rule of a long policy about every probe.

A set of rules is an integer, with bit 0 for the first. Rules that share a condition share one
question to the model, and the set that signs is what is left after every kind of condition.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate
from operator import or_
from typing import TypeVar

from coldcard_model import Policy, Rule, Spend, objections

from ..config.wallet import WatchedWallet
from .probes import Probe

Key = TypeVar("Key")


class _Ladder:
    """The rules by one limit, each on its own, from the strictest to the loosest."""

    def __init__(self, rules: tuple[Rule, ...], key: str, *, higher_is_looser: bool) -> None:
        by_limit = _sets_by(rules, lambda rule: [getattr(rule, key)])
        unlimited = by_limit.pop(None, 0)
        limits = sorted(by_limit, reverse=not higher_is_looser)
        self._rungs = [replace(Rule(), **{key: limit}) for limit in limits]
        from_loosest = (by_limit[limit] for limit in reversed(limits))
        self._from_rung = list(accumulate(from_loosest, or_, initial=unlimited))[::-1]

    def passed(self, accepts: Callable[[Rule], bool]) -> int:
        """What passes a rung passes all looser ones, so halving finds the first."""
        return self._from_rung[bisect_left(self._rungs, True, key=accepts)]


class RuleIndex:
    """The rules of a policy by their conditions, with their budgets unspent."""

    def __init__(self, policy: Policy, wallet: WatchedWallet) -> None:
        self._policy = policy
        self._wallet = wallet
        rules = policy.rules
        self._ladders = [
            _Ladder(rules, "max_amount", higher_is_looser=True),
            _Ladder(rules, "per_period", higher_is_looser=True),
            _Ladder(rules, "min_pct_self_transfer", higher_is_looser=False),
        ]
        self._by_other_conditions = _sets_by(rules, lambda rule: [_other_conditions(rule)])
        self._by_address = _sets_by(rules, lambda rule: rule.whitelist or [None])
        self._known: dict[Probe, int] = {}

    def rules_listing(self, address: str) -> int:
        """How many whitelists hold it."""
        return self._by_address[address].bit_count()

    def signers(self, probe: Probe) -> int:
        """The set of rules that have no objection to an invented probe."""
        if probe not in self._known:
            self._known[probe] = self._signers(probe.spend(self._wallet), probe.users)
        return self._known[probe]

    def _signers(self, spend: Spend, users: tuple[str, ...]) -> int:
        def accepts(rule: Rule) -> bool:
            return next(objections(self._policy, rule, spend, users, False, 0), None) is None

        left = sum(alike for rule, alike in self._by_other_conditions.items() if accepts(rule))
        for ladder in self._ladders:
            left &= ladder.passed(accepts)
        for payout in spend.outputs:
            if not payout.change:
                left &= self._by_address[None] | self._by_address[payout.address]
        return left


def _other_conditions(rule: Rule) -> Rule:
    """Without its limits and its payees. An attesting whitelist stays: no probe is attested."""
    whitelist = ("any attester",) if rule.attested else ()
    return replace(
        rule, max_amount=None, per_period=None, min_pct_self_transfer=None, whitelist=whitelist
    )


def _sets_by(rules: tuple[Rule, ...], keys_of: Callable[[Rule], Iterable[Key]]) -> dict[Key, int]:
    sets: defaultdict[Key, int] = defaultdict(int)
    for index, rule in enumerate(rules):
        for key in keys_of(rule):
            sets[key] |= 1 << index
    return sets
