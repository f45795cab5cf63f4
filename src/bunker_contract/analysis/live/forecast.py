"""Whether a live bunker would sign a payment now, asked without spending a refusal.

A status leaves things open: it may be seconds old, or hide the spending, and a payment given by its
amount alone has no shape. So the payment is judged twice, with all that is open going against it
and going its way. Where the two verdicts differ, the answer is that it is unknown.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations, islice
from typing import NamedTuple

from ckbunker_client import PsbtSource, Status
from coldcard_model import CHAINS, MAX_REFUSALS, Policy, RefusalProblem, Rule, Spend, Verdict, judge

from ..psbt_verdict import Unprocessable, review_psbt
from ..requests.callers import Caller, users_of
from ..requests.destinations import as_rendered, is_address, ordinary_payment
from ..sources import FirmwareChoice, PolicySource
from .budgets import STATUS_AGE, Unknown, running_policies, spending
from .tick_wrap import tick_wrap

MOST_APPROVERS = 20
"""How many sets of users are listed for one rule."""

# A summary gives the self-transfer share to two decimal places.
_SHARE_ROUNDING = 0.005


class Answer(StrEnum):
    """Whether it would be signed."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Forecast:
    """What a bunker would do with a payment. True only if it would sign."""

    answer: Answer
    reason: str
    rule: int | None = None
    """The number of the rule that would sign."""
    approvers: tuple[Caller, ...] = ()
    """The smallest sets of approvals with which it would be signed now."""
    retry_in: int | None = None
    """Seconds after which the budgets have renewed, if that is all that stands in its way."""
    warning: str | None = None
    """Of the tick wrap, if that stops the budgets from renewing or soon may."""

    def __bool__(self) -> bool:
        return self.answer is Answer.YES


class _Case(NamedTuple):
    """One way in which all that is open may turn out."""

    policy: Policy
    spent: list[int]

    def judge(self, spend: Spend, caller: Caller) -> Verdict:
        return judge(self.policy, spend, caller.users, confirmed=caller.confirmed, spent=self.spent)


def forecast_payment(
    status: Status,
    payment: int | PsbtSource,
    *,
    address: str = "",
    users: Collection[str] = (),
    confirmed: bool = False,
    wallet: str | None = None,
    policy: PolicySource | None = None,
    pinned: Collection[str] = (),
    firmware: FirmwareChoice = None,
    age: float = STATUS_AGE,
) -> Forecast:
    """Whether a PSBT, or so many sats to `address`, would be signed now, and with whom.

    `status` is from `await client.status()`, and at most `age` seconds old. `users` approve, and
    `confirmed` is the keypad. `wallet` is the device's name for a multisig wallet. `policy` and
    `pinned` are as for `budget_status`. Raises PolicyError, and ValueError for a bad payment.
    """
    if isinstance(payment, int) and payment < 0:
        raise ValueError("the amount is negative")
    if address and not isinstance(payment, int):
        raise ValueError("a PSBT has its own addresses: give one only with an amount")
    if address and not is_address(as_rendered(address)):
        raise ValueError(f"{address!r} is not a Bitcoin address")
    if isinstance(users, str):
        users = [users]
    if (status.hsm.refusals or 0) >= MAX_REFUSALS:
        return Forecast(Answer.NO, f"the device has shut down after {MAX_REFUSALS} refusals")
    try:
        policies = running_policies(status, policy, pinned, firmware)
    except Unknown as why:
        return Forecast(Answer.UNKNOWN, str(why))
    if status.hsm.users is not None and (strangers := set(users) - set(status.hsm.users)):
        return Forecast(Answer.NO, f"the device has no user {min(strangers)!r}")
    question = _Question(status, payment, address, Caller(tuple(users), confirmed), wallet, age)
    forecast, *others = map(question.answer, policies)
    if any(other.answer is not forecast.answer for other in others):
        forecast = Forecast(Answer.UNKNOWN, "it depends on the firmware, which was not given")
    return replace(forecast, warning=tick_wrap(status.hsm).warning)


@dataclass(frozen=True)
class _Question:
    status: Status
    payment: int | PsbtSource
    address: str
    caller: Caller
    wallet: str | None
    age: float

    def answer(self, policy: Policy) -> Forecast:
        try:
            spend = self._spend(policy)
        except Unprocessable as why:
            return Forecast(Answer.NO, str(why))
        worst_spent, best_spent, doubt = self._spending(policy)
        hidden = self.status.hsm.summary is None
        if hidden:
            policy = _without_zero_caps(policy)
        plain = _Case(self._bent(policy, strict=True), worst_spent)
        worst = plain._replace(policy=_with_zero_caps(plain.policy)) if hidden else plain
        best = _Case(self._bent(policy, strict=False), best_spent)
        approvers = tuple(_approvers(worst, spend))
        hope = best.judge(spend, self.caller)
        if hope.rule is None:
            retry_in = self._retry_in(best.policy, spend)
            return Forecast(Answer.NO, hope.refusal, None, approvers, retry_in)
        if obstacle := self._doubt_about_device(policy):
            return Forecast(Answer.UNKNOWN, obstacle)
        rule = worst.judge(spend, self.caller).rule
        if rule is not None:
            return Forecast(Answer.YES, f"rule #{rule} signs it", rule, approvers)
        if plain._replace(spent=best_spent).judge(spend, self.caller).rule is None:
            doubt = self._doubt_about_payment(hope.rule)
        elif plain.judge(spend, self.caller).rule is not None:
            doubt = "the device hides its policy (priv_over_ux), and a cap of 0 is not in the hash"
        return Forecast(Answer.UNKNOWN, doubt, None, approvers)

    def _doubt_about_device(self, policy: Policy) -> str | None:
        """What may refuse a payment before any rule is tried."""
        hsm = self.status.hsm
        if hsm.last_refusal == policy.firmware.word(RefusalProblem.CANNOT_LOG):
            return "at its last request the device had no card to log to"
        if hsm.pending_auth:
            return "credentials wait on the device, and a wrong one refuses the next payment"
        if hsm.users is None and (unnamed := set(self.caller.users) - set(users_of(policy))):
            return f"no rule names {min(unnamed)!r}, and the device hides whether it has that user"
        return None

    def _spend(self, policy: Policy) -> Spend:
        if isinstance(self.payment, int):
            return ordinary_payment(self.payment, self.address, self.wallet, policy.firmware)
        fingerprint = bytes.fromhex(self.status.xfp) if self.status.xfp else None
        chain = next((each for each in CHAINS if each == self.status.hsm.chain), None)
        return review_psbt(self.payment, policy, self.wallet, fingerprint, chain).spend

    def _spending(self, policy: Policy) -> tuple[list[int], list[int], str]:
        """The most and the least that may be spent by now, and why the two differ."""
        nothing = [0] * len(policy.rules)
        everything = [rule.per_period or 0 for rule in policy.rules]
        spent = spending(self.status, policy)
        if spent is None:
            return everything, nothing, "the device hides its spending (priv_over_ux)"
        period_ends = self.status.hsm.period_ends
        least = spent
        if period_ends is not None and period_ends <= self.age:
            least = nothing
        if self.status.busy_signing:
            return everything, least, "another payment is being signed, and may use the budget"
        return spent, least, "the period may have ended since the bunker last read the device"

    def _bent(self, policy: Policy, *, strict: bool) -> Policy:
        """The policy, with what cannot be known of the payment counted against it or for it."""
        return replace(policy, rules=tuple(self._bent_rule(rule, strict) for rule in policy.rules))

    def _bent_rule(self, rule: Rule, strict: bool) -> Rule:
        if not isinstance(self.payment, int):
            if rule.min_pct_self_transfer and self.status.hsm.summary:
                slack = _SHARE_ROUNDING if strict else -_SHARE_ROUNDING
                share = min(rule.min_pct_self_transfer + slack, 100)
                return replace(rule, min_pct_self_transfer=share)
            return rule
        if strict:
            return rule
        if rule.attested or not self.address:
            rule = replace(rule, whitelist=(), whitelist_opts=None)
        return replace(rule, min_pct_self_transfer=None, patterns=())

    def _doubt_about_payment(self, rule: int) -> str:
        if not isinstance(self.payment, int):
            return f"its self-transfer share is too close to what rule #{rule} is shown to ask"
        wanted = "the PSBT" if self.address else "the address, or the PSBT"
        return f"rule #{rule} may sign it, but asks for more than the amount shows: give {wanted}"

    def _retry_in(self, policy: Policy, spend: Spend) -> int | None:
        if tick_wrap(self.status.hsm).stuck:
            return None
        if _Case(policy, []).judge(spend, self.caller).rule is None:
            return None
        return self.status.hsm.period_ends


def _without_zero_caps(policy: Policy) -> Policy:
    """The loosest policy that has this one's hash, which leaves a cap of 0 out."""
    rules = (
        replace(rule, max_amount=rule.max_amount or None, per_period=rule.per_period or None)
        for rule in policy.rules
    )
    return replace(policy, rules=tuple(rules))


def _with_zero_caps(policy: Policy) -> Policy:
    """The tightest policy that has this one's hash. Only with a period can it have a budget."""
    no_budget = 0 if policy.period else None
    rules = (
        replace(rule, max_amount=rule.max_amount or 0, per_period=rule.per_period or no_budget)
        for rule in policy.rules
    )
    return replace(policy, rules=tuple(rules))


def _approvers(case: _Case, spend: Spend) -> Iterator[Caller]:
    quorums = [
        Caller(users, rule.local_conf)
        for rule in case.policy.rules
        for users in islice(combinations(sorted(rule.users), rule.min_users), MOST_APPROVERS)
    ]
    enough = [caller for caller in dict.fromkeys(quorums) if case.judge(spend, caller).rule]
    for caller in enough:
        if not any(caller != other and caller.includes(other) for other in enough):
            yield caller
