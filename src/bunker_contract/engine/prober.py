"""Finding the cheapest probe that proves a point, by trying candidates on the model."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from coldcard_model import MAX_SATS, Policy, Rule, RuleProblem, objections

from ..analysis.offline import is_of_chain
from ..config.wallet import WatchedWallet
from .probes import USUAL_CHANGE, Probe, is_taproot
from .rule_index import RuleIndex

Users = tuple[str, ...]
Shape = Callable[..., Probe]
"""Lays out the inputs and the change for an amount, and takes `to` and `users` as a Probe does."""


class Prober:
    """Probes for one policy and wallet. Rules are numbered from 1, and their budgets unspent."""

    def __init__(self, policy: Policy, wallet: WatchedWallet) -> None:
        self._policy = policy
        self._wallet = wallet
        self._index = RuleIndex(policy, wallet)
        caps = {cap for rule in policy.rules for cap in (rule.max_amount, rule.per_period)}
        self.amounts = sorted({1, *(cap + 1 for cap in caps if cap is not None and cap < MAX_SATS)})
        """The least in each range that the caps cut out."""
        self._shapes_matter = any(
            rule.patterns or rule.min_pct_self_transfer for rule in policy.rules
        )

    def is_signed(self, probe: Probe) -> bool:
        """Whether any rule signs it."""
        return bool(self._index.signers(probe))

    def signed_by(self, number: int, users: Users) -> list[Probe]:
        """The cheapest payment that this rule signs, and a self-transfer, as far as they exist.

        If possible they are such that no later rule would sign in its place.
        """
        own_bit = 1 << (number - 1)
        for rivals in ~own_bit, own_bit - 1:
            paying = self._cheapest(number, users, self.amounts, rivals, None)
            free = self._cheapest(number, users, [0], rivals, None)
            if paying or free:
                break
        return [probe for probe in (paying, free) if probe]

    def refused_by(
        self,
        number: int,
        problem: RuleProblem,
        groups: Sequence[Users],
        amounts: Sequence[int] = (),
    ) -> Probe | None:
        """One that every rule refuses, and this one for this problem.

        It comes from the first of `groups` that has one. `amounts` ascend, and are by default all.
        """
        rivals = ~(1 << (number - 1))
        for users in groups:
            if probe := self._cheapest(number, users, amounts or self.amounts, rivals, problem):
                return probe
        return None

    def _cheapest(
        self,
        number: int,
        users: Users,
        amounts: Sequence[int],
        rivals: int,
        problem: RuleProblem | None,
    ) -> Probe | None:
        """Of those that no rival signs, and to which this rule's first objection is `problem`."""
        rule = self._policy.rules[number - 1]
        cheapest = None
        # With no payee first, a self-transfer never gets one.
        for payee in self._payees(rule):
            for shape in self._shapes(paying=amounts[0] > 0):
                probe = self._least_past(rivals, amounts, partial(shape, to=payee, users=users))
                if probe is None or self._first_problem(rule, probe) is not problem:
                    continue
                if probe.sats == amounts[0]:
                    return probe
                if cheapest is None or probe.sats < cheapest.sats:
                    cheapest = probe
        return cheapest

    def _least_past(self, rivals: int, amounts: Sequence[int], shape: Shape) -> Probe | None:
        """A rule that refuses an amount refuses every larger one, so halving finds it."""

        def escapes(sats: int) -> bool:
            return not self._index.signers(shape(sats)) & rivals

        if escapes(amounts[0]):
            return shape(amounts[0])
        position = bisect_left(amounts, True, lo=1, key=escapes)
        return shape(amounts[position]) if position < len(amounts) else None

    def _first_problem(self, rule: Rule, probe: Probe) -> object:
        spend = probe.spend(self._wallet)
        found = objections(self._policy, rule, spend, probe.users, False, 0)
        return next((objection.problem for objection in found), None)

    def _payees(self, rule: Rule) -> list[str | None]:
        """A stranger first: that way a probe is still refused if only a cap is wrong.

        Then the listed address that every firmware can pay and that the fewest rules share.
        """
        payable = [each for each in rule.whitelist if is_of_chain(each, self._wallet.chain)]
        if rule.attested or not payable:
            return [None]
        best = min(payable, key=lambda each: (is_taproot(each), self._index.rules_listing(each)))
        return [None, best]

    def _shapes(self, *, paying: bool) -> Iterator[Shape]:
        yield Probe
        if self._shapes_matter:
            changes = _PAYMENT_CHANGES if paying else _SELF_TRANSFER_CHANGES
            for change in changes:
                for inputs in 1, 2:
                    yield partial(_without_fee, change, inputs)


_Change = Callable[[int], tuple[int, ...]]
_PAYMENT_CHANGES: tuple[_Change, ...] = (
    lambda sats: (min(max(USUAL_CHANGE, sats * 100_000), MAX_SATS),),
    lambda sats: (sats,),
    lambda sats: (),
)
_SELF_TRANSFER_CHANGES: tuple[_Change, ...] = (
    lambda sats: (USUAL_CHANGE,),
    lambda sats: (USUAL_CHANGE, USUAL_CHANGE + 1),
)


def _without_fee(change: _Change, inputs: int, sats: int, to: str | None, users: Users) -> Probe:
    return Probe(sats, to, users, inputs, change(sats), fee=0)
