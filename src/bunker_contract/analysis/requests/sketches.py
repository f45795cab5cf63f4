"""A payment described only by what rules look at.

A rule's conditions each look at one aspect of a request, and a request that is bolder in an aspect
(more sats, more payees, fewer users) never pleases a rule more. So the boldest request that a rule
signs stands for all that it signs: a policy that signs that one signs them all.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from hashlib import sha256
from itertools import count
from typing import NamedTuple

from coldcard_model import (
    MAX_SATS,
    SINGLE_SIGNER,
    Chain,
    Coin,
    Form,
    Payout,
    Policy,
    Problem,
    Rule,
    RuleProblem,
    Spend,
    address_of,
    locking_script,
    objections,
)

from .callers import Caller
from .destinations import payable

DATA_OUTPUT = Payout(0, "6a0100")
"""An OP_RETURN output. A script without an address goes by its hex."""
OTHER_WALLET = "(one that no rule names)"
"""Longer than any name that a rule can hold."""


class Aspect(StrEnum):
    """One thing about a request that a policy may object to."""

    AMOUNT = "amount"
    PAYEES = "payees"
    USERS = "users"
    KEYPAD = "keypad"
    WALLET = "wallet"
    SELF_TRANSFER = "self-transfer"
    PATTERNS = "patterns"
    DATA = "zero-value outputs"
    WARNINGS = "warnings"


_ASPECTS: dict[Problem, Aspect] = {
    RuleProblem.OVER_CAP: Aspect.AMOUNT,
    RuleProblem.OVER_BUDGET: Aspect.AMOUNT,
    RuleProblem.NOT_WHITELISTED: Aspect.PAYEES,
    RuleProblem.NO_ATTESTATION: Aspect.PAYEES,
    RuleProblem.ATTESTER_NOT_WHITELISTED: Aspect.PAYEES,
    RuleProblem.NEEDS_USERS: Aspect.USERS,
    RuleProblem.NEEDS_MORE_USERS: Aspect.USERS,
    RuleProblem.NEEDS_KEYPAD: Aspect.KEYPAD,
    RuleProblem.WRONG_WALLET: Aspect.WALLET,
    RuleProblem.NOT_MULTISIG: Aspect.WALLET,
    RuleProblem.LOW_SELF_TRANSFER: Aspect.SELF_TRANSFER,
    RuleProblem.UNEQUAL_COUNTS: Aspect.PATTERNS,
    RuleProblem.UNEQUAL_OWN_COUNTS: Aspect.PATTERNS,
    RuleProblem.UNEQUAL_AMOUNTS: Aspect.PATTERNS,
}


class Payee(NamedTuple):
    """Where an output goes, and the address whose key vouches for it."""

    address: str
    attester: str | None = None

    def paid(self, sats: int) -> Payout:
        """The output that pays them."""
        return Payout(sats, self.address, attester=self.attester)


@dataclass(frozen=True)
class Sketch:
    """A kind of payment."""

    sats: int
    payees: tuple[Payee, ...]
    wallet: str | None
    """The multisig wallet that it spends from."""
    self_transfer: float
    """The percentage that it must return to the wallet."""
    patterns: frozenset[str]
    """Those that it must follow."""
    data: bool = False
    warning: bool = False

    @cached_property
    def trials(self) -> list[tuple[Spend, set[Aspect]]]:
        """Transactions that each stand for some of its aspects, and those aspects."""
        coins = (Coin(MAX_SATS),)
        whole = Spend(coins, (Payout(self.sats),), self.wallet, int(self.warning))
        paid = tuple(payee.paid(min(self.sats, 1)) for payee in self.payees)
        trials = [
            (whole, {Aspect.AMOUNT, Aspect.WALLET, Aspect.WARNINGS}),
            (Spend(coins, paid), {Aspect.PAYEES}),
        ]
        if self.data:
            trials.append((Spend(coins, (DATA_OUTPUT,)), {Aspect.DATA}))
        return trials


def unlisted_address(rules: Iterable[Rule], chain: Chain) -> str:
    """An address that none of the rules lists."""
    named = {address for rule in rules for address in rule.whitelist}
    scripts = (locking_script(Form.P2WSH, sha256(b"%d" % n).digest()) for n in count())
    addresses = (str(address_of(script, chain)) for script in scripts)
    return next(address for address in addresses if address not in named)


def ceiling(rule: Rule) -> int:
    """The most that the rule can let through in one payment."""
    return min(cap for cap in (rule.max_amount, rule.per_period, MAX_SATS) if cap is not None)


def boldest(policy: Policy, rule: Rule, stranger: str) -> Sketch:
    """The payment that goes as far as the rule allows in every aspect at once."""
    if rule.attested:
        payees = [Payee(stranger, attester) for attester in rule.whitelist]
    elif rule.whitelist:
        payees = [Payee(each) for each in rule.whitelist if payable(each, policy.firmware)]
    else:
        payees = [Payee(stranger)]
    sats = ceiling(rule) if payees else 0
    if not sats and not policy.warnings_ok:
        # An output of nothing is a warning, unless it is data.
        payees = []
    wallet = rule.wallet or OTHER_WALLET
    data = not rule.whitelist or rule.ignores_zero_outputs
    if "EQ_OUT_AMOUNTS" in rule.patterns and not policy.warnings_ok:
        # All its outputs would be of nothing, and all its inputs fee.
        data = False
    return Sketch(
        sats=sats,
        payees=tuple(dict.fromkeys(payees)),
        wallet=None if wallet == SINGLE_SIGNER else wallet,
        self_transfer=rule.min_pct_self_transfer or 0,
        patterns=frozenset(rule.patterns),
        data=data,
        warning=policy.warnings_ok,
    )


def distinct_payees(payees: Iterable[Payee], rules: Sequence[Rule]) -> tuple[Payee, ...]:
    """The first of each group of payees that stand in the same whitelists."""
    groups: dict[tuple[bool, ...], Payee] = {}
    for payee in payees:
        entry = payee.attester or payee.address
        groups.setdefault(tuple(entry in rule.listed for rule in rules), payee)
    return tuple(groups.values())


def objected(policy: Policy, rule: Rule, spend: Spend, caller: Caller) -> set[Aspect]:
    """The aspects of a transaction that a rule objects to, with its budget unspent."""
    found = objections(policy, rule, spend, caller.users, caller.confirmed, 0)
    aspects = {_ASPECTS[objection.problem] for objection in found}
    if Aspect.PAYEES in aspects and DATA_OUTPUT in spend.outputs:
        aspects.add(Aspect.DATA)
    if spend.warnings and not policy.warnings_ok:
        aspects.add(Aspect.WARNINGS)
    return aspects


def could_object(policy: Policy, rule: Rule, sketch: Sketch) -> set[Aspect]:
    """The aspects in which a rule refuses some payment of this kind, approvals aside."""
    aspects: set[Aspect] = set()
    for spend, tried in sketch.trials:
        aspects |= objected(policy, rule, spend, Caller()) & tried
    # No one transaction stands for every shape, so here the demands themselves are compared.
    if (rule.min_pct_self_transfer or 0) > sketch.self_transfer:
        aspects.add(Aspect.SELF_TRANSFER)
    if not sketch.patterns.issuperset(rule.patterns):
        aspects.add(Aspect.PATTERNS)
    return aspects
