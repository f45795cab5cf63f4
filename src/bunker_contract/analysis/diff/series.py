"""Playing a raid on the model, to get the timed payments that carry it out."""

from dataclasses import replace

from coldcard_model import Budgets, Policy, Rule, judge

from ..periods import budgets_in, burst_span, renewals_to_overtake
from ..requests.callers import approves
from ..requests.sketches import Sketch, ceiling, could_object, objected
from ..words import MINUTE
from .examples import USUAL_SATS, Batch, Request, Round, Series, transactions
from .more_money import Raid
from .new_payments import Undecided


class NoSeries(Undecided):
    """The budgets are wider, and yet no payments were found that gain by it."""


def series_for(raid: Raid, wider: Policy, narrower: Policy, stranger: str) -> Series:
    """The shortest series that moves more than `narrower` lets it. Raises NoSeries."""
    return _Player(raid, wider, narrower, stranger).series()


class _Player:
    def __init__(self, raid: Raid, wider: Policy, narrower: Policy, stranger: str) -> None:
        self.raid = raid
        self.wider = wider
        self.narrower = narrower
        self.stranger = stranger
        self.smallest = raid.smallest
        self.other_budget = sum(narrower.rules[i].per_period or 0 for i in raid.reach.narrower)

    def series(self) -> Series:
        at_once = Round(0, self._drain(Budgets(self.wider)))
        if at_once.sats > self.other_budget:
            return Series((at_once,), 0, at_once.sats, self.other_budget, self.smallest)
        # The budgets are no larger, so it is the shorter period that gains.
        period = (self.wider.period or 0) * MINUTE
        other_period = (self.narrower.period or 0) * MINUTE
        budgets = Budgets(self.wider)
        opening = Round(0, (self._open_period(budgets),))
        last_second = Round(period - 1, self._drain(budgets))
        handicap = at_once.sats - last_second.sats
        renewals = renewals_to_overtake(
            at_once.sats, period, self.other_budget, other_period, handicap=handicap
        )
        if renewals is None:
            raise NoSeries("it may gain, by less than the payment that opens a period")
        span = burst_span(renewals, period)
        return Series(
            (opening, last_second, Round(period, at_once.batches, renewals, period)),
            span,
            last_second.sats + renewals * at_once.sats,
            self.other_budget * budgets_in(span, other_period),
            self.smallest,
        )

    def _drain(self, budgets: Budgets) -> tuple[Batch, ...]:
        """Payments that use up every budget that the raid reaches."""
        batches: list[Batch] = []
        for index in sorted(self.raid.reach.wider):
            rule = self.wider.rules[index]
            while sats := self._next_amount(index, budgets):
                request = self._request(rule, sats)
                # An earlier rule signs it for as long as its own budget lasts.
                signer = self._signer(request, budgets)
                if self.wider.rules[signer].per_period is None:
                    return (*batches, Batch(request, 2 * self.other_budget // sats + 1))
                times, rest = divmod(self._left(signer, budgets), sats)
                if times > 1 and 0 < rest < self.smallest:
                    times -= 1
                budgets.spend(signer, sats * times, 0)
                batches.append(Batch(request, times))
        return tuple(batches)

    def _next_amount(self, index: int, budgets: Budgets) -> int:
        """As much as a rule signs, short of leaving a rest that is too small to pay. Or else 0."""
        left = self._left(index, budgets)
        sats = min(ceiling(self.wider.rules[index]), left)
        if 0 < left - sats < self.smallest <= left - self.smallest:
            return left - self.smallest
        return sats if sats >= self.smallest else 0

    def _left(self, index: int, budgets: Budgets) -> int:
        limit = self.wider.rules[index].per_period
        if limit is None:
            return self.other_budget or USUAL_SATS
        return limit - budgets.spent[index]

    def _signer(self, request: Request, budgets: Budgets) -> int:
        users, confirmed = request.caller
        verdict = judge(self.wider, request.spend, users, confirmed=confirmed, spent=budgets.spent)
        assert verdict.rule is not None
        return verdict.rule - 1

    def _request(self, rule: Rule, sats: int) -> Request:
        """One that the rule signs, and that finds no other way through the narrower policy."""
        caller = self.raid.caller
        closed = [
            rival
            for index, rival in enumerate(self.narrower.rules)
            if index not in self.raid.reach.narrower and approves(rival, caller)
        ]
        for kind in self._kinds_for(rule):
            # A cap does not close a rule, since smaller payments would get through.
            least = replace(kind, sats=self.smallest)
            barriers = [(rival, could_object(self.narrower, rival, least)) for rival in closed]
            for spend in transactions(replace(kind, sats=sats), self.stranger):
                if (
                    spend.sats_sent == sats
                    and not objected(self.wider, rule, spend, caller)
                    and all(
                        objected(self.narrower, rival, spend, caller) & barrier
                        for rival, barrier in barriers
                    )
                ):
                    return Request(spend, caller)
        raise NoSeries("its budget is wider, but no transaction was found that shows it")

    def _kinds_for(self, rule: Rule) -> list[Sketch]:
        return [kind for kind in self.raid.kinds if not could_object(self.wider, rule, kind)]

    def _open_period(self, budgets: Budgets) -> Batch:
        """The cheapest payment that a rule with a budget signs."""
        rule = self.wider.rules[min(self.raid.reach.wider)]
        nothing = replace(self._kinds_for(rule)[0], sats=0, payees=())
        # With data, it gets past an earlier rule that has a whitelist and no budget.
        for sketch in (nothing, replace(nothing, data=True)):
            for spend in transactions(sketch, self.stranger):
                request = Request(spend, self.raid.caller)
                if not objected(self.wider, rule, *request):
                    if self.wider.rules[self._signer(request, budgets)].per_period is not None:
                        return Batch(request, 1)
                    break
        request = self._request(rule, self.smallest)
        budgets.spend(self._signer(request, budgets), self.smallest, 0)
        return Batch(request, 1)
