"""The model's verdicts on many ordinary payments, asked once for all that it cannot tell apart."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from coldcard_model import Policy, judge

from ..requests.destinations import as_rendered, as_script, is_strange, ordinary_payment

# Stands for any address that no rule lists. A refusal quotes it, and no other text holds it.
_UNLISTED = "\0"


class Verdicts:
    """Judges payments of one wallet, all confirmed at the keypad or none.

    Two fare alike if they have the same users, their payees stand in the same whitelists, and they
    lie on the same side of every cap and of what is left of every budget.
    """

    def __init__(self, policy: Policy, wallet: str | None, confirmed: bool) -> None:
        self._policy = policy
        self._wallet = wallet
        self._confirmed = confirmed
        self._stand_ins = _stand_ins(policy)
        self._caps = sorted({0, *(rule.max_amount or 0 for rule in policy.rules)})
        self._budgets = [
            (index, rule.per_period)
            for index, rule in enumerate(policy.rules)
            if rule.per_period is not None
        ]
        self._known: dict[object, tuple[int | None, str]] = {}

    def of(
        self, sats: int, address: str, users: tuple[str, ...], spent: Sequence[int]
    ) -> tuple[int | None, str | None]:
        """The number of the rule that signs, or else the refusal."""
        address = as_rendered(address)
        warns = bool(sats) and is_strange(address, self._policy.firmware)
        payee = self._stand_ins.get(address, _UNLISTED)
        caps_under = bisect_left(self._caps, sats)
        over_budget = [index for index, limit in self._budgets if sats > limit - spent[index]]
        kind = (payee, warns, frozenset(users), caps_under, *over_budget)
        if kind not in self._known:
            self._known[kind] = self._judge(sats, payee, warns, users, spent)
        rule, refusal = self._known[kind]
        if warns and payee in refusal:
            address = as_script(address)
        return rule, refusal.replace(payee, address or "(none given)") or None

    def _judge(
        self, sats: int, payee: str, warns: bool, users: tuple[str, ...], spent: Sequence[int]
    ) -> tuple[int | None, str]:
        spend = ordinary_payment(sats, payee, self._wallet, self._policy.firmware)
        spend = spend._replace(warnings=int(warns))
        verdict = judge(self._policy, spend, users, confirmed=self._confirmed, spent=spent)
        return verdict.rule, verdict.refusal


def _stand_ins(policy: Policy) -> dict[str, str]:
    """For each listed address that can match, the first that stands in the same whitelists."""
    lists: dict[str, list[int]] = defaultdict(list)
    for index, rule in enumerate(policy.rules):
        for address in rule.whitelist:
            if not is_strange(address, policy.firmware):
                lists[address].append(index)
    first: dict[tuple[int, ...], str] = {}
    return {address: first.setdefault(tuple(rules), address) for address, rules in lists.items()}
