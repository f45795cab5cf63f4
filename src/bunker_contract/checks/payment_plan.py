"""The checks that send a PSBT, for a policy of any shape.

Each rule must sign one probe, and refuse one for each of its conditions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from coldcard_model import Rule, RuleProblem

from ..config import Deployment
from ..config.wallet import WatchedWallet
from ..engine import guards
from ..engine.check import Check, Cost, Stage
from ..engine.prober import Prober, Users
from ..engine.probes import Probe
from . import payments
from .active import ONE_REFUSAL, active_check, skipped_check
from .own_psbts import adopt_own_psbts, quorum

WRONG_CODE = "wrong_code_rejects"
REPLAYED_CODE = "replayed_code_rejects"

_PATTERN_PROBLEMS = {
    "EQ_NUM_INS_OUTS": RuleProblem.UNEQUAL_COUNTS,
    "EQ_NUM_OWN_INS_OUTS": RuleProblem.UNEQUAL_OWN_COUNTS,
    "EQ_OUT_AMOUNTS": RuleProblem.UNEQUAL_AMOUNTS,
}
_NOT_REFUSED = (
    "no probe is refused for this: another condition comes first, or another rule signs it"
)


class PaymentPlan:
    """Making one raises ConfigError if the wallet or one of the operator's PSBTs is of no use."""

    def __init__(self, deployment: Deployment, wallet: WatchedWallet) -> None:
        self._users = deployment.users
        self._policy = deployment.policy
        self._prober = Prober(self._policy, wallet)
        self._own = adopt_own_psbts(deployment, wallet)

    def checks(self) -> Iterator[Check]:
        """By rule, and then those of the whole policy."""
        if not self._policy.rules:
            yield self._rejects("no_payment_signs", Stage.LIMITS, None, Probe(1))
            return
        top_rule, over_top_cap = self._over_top_cap()
        for number, rule in enumerate(self._policy.rules, 1):
            yield from self._signing(number, rule)
            if rule.users:
                yield from self._lacking_users(number, rule)
            if rule.max_amount is not None:
                amounts = [rule.max_amount + 1]
                check = self._refusal(number, "over_cap", RuleProblem.OVER_CAP, [()], amounts)
                yield replace(check, only_if_hidden=bool(over_top_cap) and number == top_rule)
            yield from self._other_conditions(number, rule)
        yield from self._codes()
        if over_top_cap:
            name = f"over_top_cap_with_{self._kind(over_top_cap.users)}_rejects"
            yield self._rejects(name, Stage.LIMITS, top_rule, over_top_cap)
        if not self._policy.warnings_ok:
            check = self._rejects("warning_rejects", Stage.LIMITS, None, Probe(0, warned=True))
            yield replace(check, only_if_hidden=True)

    def _signing(self, number: int, rule: Rule) -> Iterator[Check]:
        users = quorum(rule, self._users)
        if not users:
            yield self._signs("auto_approves", Stage.AUTO, number, (), self._own.get(number))
            return
        name = f"with_{self._kind(users)}_signs"
        yield self._signs(name, Stage.WITH_USERS, number, users, self._own.get(number))
        for position, user in enumerate(rule.users, 1):
            if user in self._users and user not in users:
                group = quorum(rule, self._users, including=user)
                check = self._signs(f"user{position}_signs", Stage.WITH_USERS, number, group, None)
                yield replace(check, only_if_hidden=True)

    def _signs(
        self, name: str, stage: Stage, number: int, users: Users, own: Probe | None
    ) -> Check:
        name = f"rule{number}_{name}"
        if self._policy.rules[number - 1].local_conf:
            return skipped_check(name, stage, "it needs the person at the keypad")
        choices = [own] if own else self._prober.signed_by(number, users)
        if not choices:
            return skipped_check(name, stage, "no probe from this wallet reaches this rule")
        free = Probe(0, users=users)
        if_proved = free if self._prober.is_signed(free) else None
        body = partial(payments.signs, number=number, choices=choices, if_proved=if_proved)
        cheap = [
            each for each in choices if not guards.over_half(self._policy, number, 0, each.sats)
        ]
        probe = (cheap or choices)[0]
        obstacle = guards.missing_secrets(users, self._users)
        if not obstacle and not cheap:
            obstacle = f"its cheapest probe would spend over half of the budget of rule #{number}"
        return active_check(name, stage, body, Cost(approvals=1, sats=probe.sats), probe, obstacle)

    def _lacking_users(self, number: int, rule: Rule) -> Iterator[Check]:
        refusal = partial(self._refusal, number, stage=Stage.WITHOUT_USERS)
        users = quorum(rule, self._users)
        name = f"without_{self._kind(users)}"
        if own := self._own.get(number):
            alone = replace(own, users=())
            yield self._rejects(f"rule{number}_{name}_rejects", Stage.WITHOUT_USERS, number, alone)
        else:
            yield refusal(name, RuleProblem.NEEDS_USERS, [()])
        if rule.min_users > 1:
            yield refusal("one_user_short", RuleProblem.NEEDS_MORE_USERS, [users[:-1]])
        for count, group in enumerate(self._outsiders(number, rule), 1):
            check = refusal(f"other_users{count}", RuleProblem.NEEDS_USERS, [group])
            yield replace(check, only_if_hidden=True)

    def _outsiders(self, number: int, rule: Rule) -> list[Users]:
        """The users whom the rule does not name: together, unless another rule signs for that."""
        outsiders = tuple(user for user in self._users if user not in rule.users)
        if outsiders and self._prober.refused_by(number, RuleProblem.NEEDS_USERS, [outsiders]):
            return [outsiders]
        return [(user,) for user in outsiders]

    def _other_conditions(self, number: int, rule: Rule) -> Iterator[Check]:
        refusal = partial(self._refusal, number, groups=[(), quorum(rule, self._users)])
        budget = rule.per_period
        if budget is not None and (rule.max_amount is None or rule.max_amount > budget):
            yield refusal("over_budget", RuleProblem.OVER_BUDGET, amounts=[budget + 1])
        if rule.attested:
            yield refusal("outside_whitelist", RuleProblem.NO_ATTESTATION)
        elif rule.whitelist:
            yield refusal("outside_whitelist", RuleProblem.NOT_WHITELISTED)
        if rule.local_conf:
            check = refusal("without_keypad", RuleProblem.NEEDS_KEYPAD)
            if not check.probe:
                check = refusal("without_keypad", RuleProblem.NEEDS_KEYPAD, amounts=[0])
            yield check
        if rule.min_pct_self_transfer:
            yield refusal("low_self_transfer", RuleProblem.LOW_SELF_TRANSFER)
        for pattern in dict.fromkeys(rule.patterns):
            yield refusal(f"against_{pattern.lower()}", _PATTERN_PROBLEMS[pattern])

    def _codes(self) -> Iterator[Check]:
        named = [user for rule in self._policy.rules for user in quorum(rule, self._users)]
        known = [user for user in named if user in self._users]
        timed = [user for user in known if self._users[user].mode == "totp"]
        for name, function, users in (
            (WRONG_CODE, payments.wrong_code_rejects, timed or known),
            (REPLAYED_CODE, payments.replayed_code_rejects, timed),
        ):
            if users:
                body = partial(function, user=users[0])
                probe = Probe(0, users=(users[0],))
                yield active_check(name, Stage.CODES, body, ONE_REFUSAL, probe)

    def _over_top_cap(self) -> tuple[int, Probe | None]:
        """The first rule with the highest cap, and a probe just past it with its users' consent."""
        caps = [-1 if rule.max_amount is None else rule.max_amount for rule in self._policy.rules]
        number = caps.index(max(caps)) + 1
        rule = self._policy.rules[number - 1]
        if rule.max_amount is None or not rule.users:
            return number, None
        groups = [quorum(rule, self._users)]
        amounts = [rule.max_amount + 1]
        return number, self._prober.refused_by(number, RuleProblem.OVER_CAP, groups, amounts)

    def _refusal(
        self,
        number: int,
        name: str,
        problem: RuleProblem,
        groups: Sequence[Users],
        amounts: Sequence[int] = (),
        stage: Stage = Stage.LIMITS,
    ) -> Check:
        name = f"rule{number}_{name}_rejects"
        probe = self._prober.refused_by(number, problem, groups, amounts)
        if probe is None:
            return skipped_check(name, stage, _NOT_REFUSED)
        return self._rejects(name, stage, number, probe)

    def _rejects(self, name: str, stage: Stage, number: int | None, probe: Probe) -> Check:
        body = partial(payments.rejects, number=number, probe=probe)
        obstacle = guards.missing_secrets(probe.users, self._users)
        return active_check(name, stage, body, ONE_REFUSAL, probe, obstacle)

    def _kind(self, users: Users) -> str:
        """For a check's id: what these users prove themselves with."""
        if all(user in self._users and self._users[user].mode == "password" for user in users):
            return "password"
        return "totp"
