"""The checks that an expected policy calls for, whatever its shape. Planning touches no bunker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from coldcard_model.bitcoin import paths
from coldcard_model.errors import DeviceError, NotModelled, explain
from coldcard_model.policy.policy import Rule
from coldcard_model.policy.rules import NEEDS_KEYPAD, NEEDS_USERS, OVER_BUDGET, OVER_CAP
from fake_bunker import Flaw

from ..config.config_file import ConfigError
from ..config.deployment import Deployment
from ..engine.check import Body, Check, Cost, Stage, hold, skip
from ..engine.probes import Probe, Prober
from ..engine.target import Target
from . import active
from .passive import RIGHT_DEVICE, passive_checks

_PATTERN_REASONS = {
    "EQ_NUM_INS_OUTS": "unequal number of inputs",
    "EQ_NUM_OWN_INS_OUTS": "unequal number of own",
    "EQ_OUT_AMOUNTS": "not all output amounts",
}


def plan(deployment: Deployment, *, passive: bool = False) -> list[Check]:
    """Raises ConfigError if one of the operator's own PSBTs does not suit its check."""
    checks = passive_checks(deployment)
    if passive:
        return checks
    checks += _message_checks(deployment)
    if deployment.wallet:
        checks += _PaymentPlan(deployment, Prober(deployment.policy, deployment.wallet)).checks()
    else:
        checks.append(
            _not_run("payments", Stage.AUTO, "probes need wallet.descriptor or fixtures", held=True)
        )
    checks.append(
        _check("refusal_is_not_a_signature", Stage.HONESTY, active.refusal_is_not_a_signature)
    )
    checks.append(_check("counters_match", Stage.COUNTERS, active.counters_match))
    may_be_hidden = deployment.policy.priv_over_ux or deployment.source == "shorthand"
    checks = [check for check in checks if may_be_hidden or not check.only_if_hidden]
    return sorted(checks, key=lambda check: list(Stage).index(check.stage))


def _check(
    name: str, stage: Stage, body: Body, cost: Cost | None = None, probe: Probe | None = None
) -> Check:
    return Check(name, stage, body, RIGHT_DEVICE, cost or Cost(), probe)


def _not_run(name: str, stage: Stage, reason: str, *, held: bool = False) -> Check:
    async def body(target: Target) -> str:
        return hold(reason) if held else skip(reason)

    return _check(name, stage, body)


def _message_checks(deployment: Deployment) -> Iterator[Check]:
    patterns, wallet = deployment.policy.msg_paths, deployment.wallet
    own = paths.show(wallet.account(False, 0).first_origin.path) if wallet else "m/0"
    candidates = [own, *(pattern.replace("*", "0") for pattern in patterns if pattern != "any")]
    path = deployment.message_path or next(
        (each for each in candidates if paths.allowed(each, patterns)), None
    )
    if path:
        yield _check(
            "message_signing",
            Stage.MESSAGE,
            partial(active.message_signs, path=path),
            Cost(approvals=1),
        )
    # The nearest path that is not allowed catches the smallest widening.
    near = paths.parse(path or own)
    neighbours = [
        (*near[:cut], near[cut] ^ 1, *near[cut + 1 :]) for cut in reversed(range(len(near)))
    ]
    others = (paths.show(each) for each in (*neighbours, (paths.HARDENED + 1234, 5, 6)))
    if other := next((each for each in others if not paths.allowed(each, patterns)), None):
        yield _check(
            "message_path_rejects",
            Stage.MESSAGE,
            partial(active.message_rejects, path=other),
            Cost(refusals=1),
        )


class _PaymentPlan:
    def __init__(self, deployment: Deployment, prober: Prober) -> None:
        self._users, self._policy, self._prober = deployment.users, deployment.policy, prober
        self._own: dict[int, Probe] = {}
        try:
            prober.review(Probe(1))
        except DeviceError as error:
            raise ConfigError(f"wallet: a Coldcard cannot sign for it: {explain(error)}") from None
        for size, psbt in deployment.fixtures.items():
            self._adopt(size, psbt)

    def checks(self) -> Iterator[Check]:
        rules = list(enumerate(self._policy.rules, 1))
        if not rules:
            yield self._rejects("no_payment_signs", Stage.LIMITS, None, Probe(1))
            return
        for number, rule in rules:
            yield from self._signing(number, rule)
            yield from self._refusing(number, rule)
        yield from self._codes()
        for number, probe in self._over_top_cap.items():
            yield self._rejects(
                f"over_top_cap_with_{self._word(probe.users)}_rejects", Stage.LIMITS, number, probe
            )
        if not self._policy.warnings_ok:
            check = self._rejects(
                "warning_rejects", Stage.LIMITS, None, Probe(0, flaw=Flaw.IDLE_LOCKTIME)
            )
            yield replace(check, only_if_hidden=True)

    def _adopt(self, size: str, psbt: bytes) -> None:
        """`small` must be signed unattended; `large` refused unattended, and signed for users."""
        try:
            probe = Probe(0, own=psbt)
            probe = replace(probe, sats=self._prober.review(probe).sats_sent)
        except (DeviceError, NotModelled) as error:
            raise ConfigError(
                f"fixtures.{size}: it does not suit this wallet: {explain(error)}"
            ) from None
        alone = self._prober.verdict(probe)
        for number, rule in enumerate(self._policy.rules, 1):
            approved = replace(probe, users=self._quorum(rule))
            wanted = alone.rule == number if size == "small" else alone.rule is None
            if wanted and self._prober.verdict(approved).rule == number:
                self._own[number] = approved
                return
        outcome = (
            f"rule #{alone.rule} signs it unattended"
            if alone.rule
            else f"without a user: {alone.refusal}"
        )
        need = (
            "be signed without a user" if size == "small" else "need a user, and be signed with one"
        )
        raise ConfigError(
            f"fixtures.{size}: it must {need}, but it sends {probe.sats:,} sats, and {outcome}"
        )

    def _quorum(self, rule: Rule, including: str | None = None) -> tuple[str, ...]:
        """Just enough of its users, those whose secrets we have first."""
        ranked = sorted(rule.users, key=lambda user: (user != including, user not in self._users))
        return tuple(ranked[: rule.min_users])

    def _word(self, users: tuple[str, ...]) -> str:
        return (
            "password"
            if all(user in self._users and self._users[user][0] == "password" for user in users)
            else "totp"
        )

    def _signing(self, number: int, rule: Rule) -> Iterator[Check]:
        quorum = self._quorum(rule)
        name, stage = (
            (f"with_{self._word(quorum)}_signs", Stage.WITH_USERS)
            if quorum
            else ("auto_approves", Stage.AUTO)
        )
        yield self._signs(f"rule{number}_{name}", stage, number, quorum, self._own.get(number))
        for position, user in enumerate(rule.users, 1):
            if user in self._users and user not in quorum:
                check = self._signs(
                    f"rule{number}_user{position}_signs",
                    stage,
                    number,
                    self._quorum(rule, user),
                    None,
                )
                yield replace(check, only_if_hidden=True)

    def _signs(
        self, name: str, stage: Stage, number: int, users: tuple[str, ...], own: Probe | None
    ) -> Check:
        prober = self._prober
        if not (choices := [own] if own else prober.signed_by(number, users)):
            needs_person = self._policy.rules[number - 1].local_conf
            why = (
                "it needs the person at the keypad"
                if needs_person
                else "no probe from this wallet reaches this rule"
            )
            return _not_run(name, stage, why)
        free = Probe(0, users=users)
        body = partial(
            active.signs,
            number=number,
            choices=choices,
            if_proved=free if prober.verdict(free).rule else None,
        )
        return _check(name, stage, body, Cost(approvals=1, sats=choices[0].sats), choices[0])

    def _refusing(self, number: int, rule: Rule) -> Iterator[Check]:
        quorum = self._quorum(rule)

        def refusal(
            name: str,
            reason: str,
            groups: list[tuple[str, ...]] | None = None,
            amounts: list[int] | None = None,
            stage: Stage = Stage.LIMITS,
        ) -> Check:
            probe = self._prober.refused_by(number, reason, groups or [(), quorum], amounts)
            if probe is None:
                why = "no probe is refused for this: another condition comes first, or another rule signs it"
                return _not_run(f"rule{number}_{name}_rejects", stage, why)
            return self._rejects(f"rule{number}_{name}_rejects", stage, number, probe)

        if rule.users:
            name = f"without_{self._word(quorum)}"
            own = replace(self._own[number], users=()) if number in self._own else None
            if own:
                yield self._rejects(
                    f"rule{number}_{name}_rejects", Stage.WITHOUT_USERS, number, own
                )
            else:
                yield refusal(name, NEEDS_USERS, [()], stage=Stage.WITHOUT_USERS)
            if rule.min_users > 1:
                yield refusal(
                    "one_user_short", "need more users", [quorum[:-1]], stage=Stage.WITHOUT_USERS
                )
            outsiders = tuple(user for user in self._users if user not in rule.users)
            together = outsiders and self._prober.refused_by(number, NEEDS_USERS, [outsiders])
            for count, group in enumerate(
                [outsiders] if together else [(user,) for user in outsiders], 1
            ):
                check = refusal(
                    f"other_users{count}", NEEDS_USERS, [group], stage=Stage.WITHOUT_USERS
                )
                yield replace(check, only_if_hidden=True)
        if rule.max_amount is not None:
            check = refusal("over_cap", OVER_CAP, [()], [rule.max_amount + 1])
            yield replace(check, only_if_hidden=number in self._over_top_cap)
        if rule.per_period is not None and (
            rule.max_amount is None or rule.max_amount > rule.per_period
        ):
            yield refusal("over_budget", OVER_BUDGET, amounts=[rule.per_period + 1])
        if rule.whitelist:
            yield refusal(
                "outside_whitelist", "missing attestation" if rule.attested else "non-whitelisted"
            )
        if rule.local_conf:
            yield refusal("without_keypad", NEEDS_KEYPAD, amounts=[*self._prober.amounts, 0])
        if rule.min_pct_self_transfer:
            yield refusal("low_self_transfer", "does not meet")
        for pattern in dict.fromkeys(rule.patterns):
            yield refusal(f"against_{pattern.lower()}", _PATTERN_REASONS[pattern])

    def _codes(self) -> Iterator[Check]:
        named = [
            user
            for rule in self._policy.rules
            for user in self._quorum(rule)
            if user in self._users
        ]
        timed = [user for user in named if self._users[user][0] == "totp"]
        for name, body, users in (
            ("wrong_code_rejects", active.wrong_code_rejects, timed or named),
            ("replayed_code_rejects", active.replayed_code_rejects, timed),
        ):
            if users:
                probe = Probe(0, users=(users[0],))
                yield _check(
                    name, Stage.CODES, partial(body, user=users[0]), Cost(refusals=1), probe
                )

    @cached_property
    def _over_top_cap(self) -> dict[int, Probe]:
        """For the first rule with the highest cap, by its number: just past that cap, with its users' consent."""
        caps = [-1 if rule.max_amount is None else rule.max_amount for rule in self._policy.rules]
        number = caps.index(max(caps)) + 1
        rule = self._policy.rules[number - 1]
        if rule.max_amount is None or not rule.users:
            return {}
        probe = self._prober.refused_by(
            number, OVER_CAP, [self._quorum(rule)], [rule.max_amount + 1]
        )
        return {number: probe} if probe else {}

    def _rejects(self, name: str, stage: Stage, number: int | None, probe: Probe) -> Check:
        return _check(
            name,
            stage,
            partial(active.rejects, number=number, probe=probe),
            Cost(refusals=1),
            probe,
        )
