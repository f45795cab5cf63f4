"""The single payments that one policy signs and another never does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, islice

from coldcard_model import MAX_SATS, Policy, Rule, Verdict, judge

from ..requests.callers import Caller, approves, least_welcome_caller, smallest_callers
from ..requests.sketches import (
    Aspect,
    Payee,
    Sketch,
    boldest,
    ceiling,
    could_object,
    distinct_payees,
    objected,
)
from .examples import USUAL_SATS, Request, transactions

MOST_CALLERS = 5_000
"""How many sets of users are tried for one rule."""


class Undecided(Exception):
    """The search neither found an example nor ruled one out. The text says why."""


@dataclass(frozen=True)
class NewPayment:
    """A request that the wider policy signs, and that the narrower one refuses at any time."""

    aspects: tuple[Aspect, ...]
    """What the narrower policy cannot accept together. Empty if it has no rules."""
    request: Request
    rule: int
    """The number of the wider policy's rule that signs it."""
    refusal: Verdict


def new_payments(wider: Policy, rule: Rule, narrower: Policy, stranger: str) -> list[NewPayment]:
    """An example of each way in which a rule of `wider` goes beyond all of `narrower`.

    Budgets only ever refuse, so it is enough to look at both with nothing spent. Raises Undecided.
    """
    if rule in narrower.rules and wider.warnings_ok <= narrower.warnings_ok:
        return []
    return _Search(wider, rule, narrower, stranger).run()


class _Search:
    def __init__(self, wider: Policy, rule: Rule, narrower: Policy, stranger: str) -> None:
        self.wider = wider
        self.rule = rule
        self.narrower = narrower
        self.stranger = stranger
        self.boldest = boldest(wider, rule, stranger)
        self.approvals = [self._missing_approvals(rival) for rival in narrower.rules]
        self.objections = self._objections(self.boldest)

    def run(self) -> list[NewPayment]:
        aspects = [each for each in Aspect if any(each in found for found in self.objections)]
        if self._caller({*aspects}, self.objections) is None:
            return []
        ways: list[set[Aspect]] = []
        examples = []
        for size in range(len(aspects) + 1):
            for way in map(set, combinations(aspects, size)):
                if not any(way >= known for known in ways) and (found := self._examples(way)):
                    ways.append(way)
                    examples += found
        if not examples:
            raise Undecided("its conditions are wider, but no transaction was found that shows it")
        return examples

    def _objections(self, sketch: Sketch) -> list[set[Aspect]]:
        """For each rule of the narrower policy, the aspects in which it can be made to refuse."""
        return [
            could_object(self.narrower, rival, sketch) | approvals
            for rival, approvals in zip(self.narrower.rules, self.approvals, strict=True)
        ]

    def _missing_approvals(self, rival: Rule) -> set[Aspect]:
        """Those that some caller of the wider rule lacks for a rival."""
        caller = least_welcome_caller(self.rule, rival)
        missing = set()
        if not approves(rival, caller._replace(confirmed=True)):
            missing.add(Aspect.USERS)
        if not approves(rival, caller._replace(users=rival.users)):
            missing.add(Aspect.KEYPAD)
        return missing

    def _caller(self, way: set[Aspect], objections: list[set[Aspect]]) -> Caller | None:
        """One for whom every rival rule refuses in this way, if there is any."""
        rivals = []
        for rival, aspects in zip(self.narrower.rules, objections, strict=True):
            if not aspects & way:
                return None
            if aspects & way == {Aspect.USERS}:
                rivals.append(rival)
        # Each of these rivals has some caller whom it refuses, but one caller must do for all.
        callers = smallest_callers(self.rule, rivals)
        for caller in islice(callers, MOST_CALLERS):
            at_keypad = caller._replace(confirmed=True)
            if not any(approves(rival, at_keypad) for rival in rivals):
                return caller
        if next(callers, None):
            raise Undecided(f"more than {MOST_CALLERS:,} sets of its users would have to be tried")
        return None

    def _examples(self, way: set[Aspect]) -> list[NewPayment]:
        """Requests that are bold in these aspects, and as usual as can be in the others."""
        if self._caller(way, self.objections) is None:
            return []
        payees = self.boldest.payees
        if Aspect.PAYEES not in way:
            return self._example(way, payees[:1]) or self._example(way, ())
        singly = [found for payee in payees for found in self._example(way, (payee,))]
        return singly or self._example(way, self._smallest_batch(way))

    def _smallest_batch(self, way: set[Aspect]) -> tuple[Payee, ...]:
        """Payees who may each be paid, but not in one transaction."""
        batch = distinct_payees(self.boldest.payees, self.narrower.rules)
        for payee in tuple(batch):
            fewer = tuple(each for each in batch if each != payee)
            if self._caller(way, self._objections(replace(self.boldest, payees=fewer))):
                batch = fewer
        return batch

    def _example(self, way: set[Aspect], payees: tuple[Payee, ...]) -> list[NewPayment]:
        sketch = replace(
            self.boldest,
            payees=payees,
            data=Aspect.DATA in way,
            warning=Aspect.WARNINGS in way,
        )
        caller = self._caller(way, self._objections(sketch))
        if caller is None:
            return []
        for variant in self._variants(sketch, way):
            for spend in transactions(variant, self.stranger):
                if self._shows(Request(spend, caller), way):
                    return [self._judged(Request(spend, caller), way)]
        return []

    def _variants(self, sketch: Sketch, way: set[Aspect]) -> Iterator[Sketch]:
        """With the wallets and amounts to try, the most telling first."""
        wallets = [sketch.wallet]
        if not self.rule.wallet:
            wallets.insert(0, None)
        amounts = [min(sketch.sats, USUAL_SATS)]
        if Aspect.AMOUNT in way:
            lower = [cap for cap in map(ceiling, self.narrower.rules) if cap < sketch.sats]
            amounts = [min(sketch.sats, max(10 * max(lower, default=0), USUAL_SATS))]
            if sketch.sats < MAX_SATS:
                amounts.insert(0, sketch.sats)
        for wallet in wallets:
            for sats in dict.fromkeys(amounts):
                yield replace(sketch, wallet=wallet, sats=sats)

    def _shows(self, request: Request, way: set[Aspect]) -> bool:
        if objected(self.wider, self.rule, *request):
            return False
        return all(objected(self.narrower, rival, *request) & way for rival in self.narrower.rules)

    def _judged(self, request: Request, way: set[Aspect]) -> NewPayment:
        spend, caller = request
        signed = judge(self.wider, spend, caller.users, confirmed=caller.confirmed)
        refusal = judge(self.narrower, spend, caller.users, confirmed=caller.confirmed)
        assert signed.rule is not None and refusal.rule is None
        aspects = tuple(each for each in Aspect if each in way)
        return NewPayment(aspects, request, signed.rule, refusal)
