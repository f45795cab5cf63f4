"""Which rule signs a probe, without asking every rule of a long policy about every probe.

A set of rules is an integer, with bit 0 for the first. The sets only leave out rules that cannot
sign; whether one of the rest does is for the model to say.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate
from operator import or_

from coldcard_model import MAX_SATS, Policy, Rule, RuleProblem, Spend, objections

from ..config.wallet import WatchedWallet
from .probes import Probe

EVERY_RULE = -1

# What no other amount and no other payee can cure.
_OF_THE_CALLER = {
    RuleProblem.WRONG_WALLET,
    RuleProblem.NOT_MULTISIG,
    RuleProblem.NEEDS_KEYPAD,
    RuleProblem.NEEDS_USERS,
    RuleProblem.NEEDS_MORE_USERS,
}


class RuleIndex:
    """The rules of a policy by the amounts, payees and users that they may sign for."""

    def __init__(self, policy: Policy, wallet: WatchedWallet) -> None:
        self._policy = policy
        self._wallet = wallet
        by_ceiling = sorted((_ceiling(rule), 1 << index) for index, rule in enumerate(policy.rules))
        self._ceilings = [ceiling for ceiling, _ in by_ceiling]
        self._reaching = [*accumulate((bit for _, bit in reversed(by_ceiling)), or_, initial=0)]
        self._reaching.reverse()
        self._unlisted = 0
        self._listing: defaultdict[str | None, int] = defaultdict(int)
        for index, rule in enumerate(policy.rules):
            if not rule.whitelist:
                self._unlisted |= 1 << index
            for address in rule.whitelist:
                self._listing[address] |= 1 << index
        self._open_to: dict[tuple[str, ...], int] = {}

    def rules_listing(self, address: str) -> int:
        """How many whitelists hold it."""
        return self._listing[address].bit_count()

    def first_to_sign(self, probe: Probe, among: int) -> int | None:
        """The number of the first of these rules that has no objection."""
        spend = probe.spend(self._wallet)
        left = among & self._for_users(probe.users)
        left &= self._reaching[bisect_left(self._ceilings, probe.sats)]
        for payout in spend.outputs:
            if payout.sats and not payout.change and not payout.attester:
                left &= self._unlisted | self._listing[payout.address]
        while left:
            lowest = left & -left
            number = lowest.bit_length()
            if not self._problems(self._policy.rules[number - 1], spend, probe.users):
                return number
            left ^= lowest
        return None

    def _for_users(self, users: tuple[str, ...]) -> int:
        if users not in self._open_to:
            spend = Probe(0).spend(self._wallet)
            self._open_to[users] = sum(
                1 << index
                for index, rule in enumerate(self._policy.rules)
                if _OF_THE_CALLER.isdisjoint(self._problems(rule, spend, users))
            )
        return self._open_to[users]

    def _problems(self, rule: Rule, spend: Spend, users: tuple[str, ...]) -> list[object]:
        return [each.problem for each in objections(self._policy, rule, spend, users, False, 0)]


def _ceiling(rule: Rule) -> float:
    caps = [cap for cap in (rule.max_amount, rule.per_period) if cap is not None]
    return min(caps, default=2 * MAX_SATS)
