"""The most that can leave the wallet, for each set of secrets that a thief might hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

from coldcard_model import FEE_WARNING_PERCENT, MAX_REFUSALS, Policy, Rule, after_reboot

from .periods import budgets_in
from .requests.callers import Caller, approves, users_of
from .requests.destinations import payable
from .sources import FirmwareChoice, PolicySource, read_policy, require_few_rules
from .words import DAY, HOUR, MINUTE, WEEK, rule_numbers

MOST_USERS_IN_FULL = 10
"""With more users than this, not every set of them is listed."""


@dataclass(frozen=True)
class Limits:
    """The most sats in any one span of each length. None means no limit."""

    hour: int | None
    day: int | None
    week: int | None


@dataclass(frozen=True)
class CallerExposure:
    """What someone who has the bunker, and these approvals, can take."""

    users: tuple[str, ...]
    confirmed: bool
    """They also have the person at the keypad."""
    rules: tuple[int, ...]
    """The numbers of the rules that sign for them."""
    sats: Limits
    """In payments, wherever they go."""
    sats_anywhere: Limits
    """The part of that which no whitelist binds."""
    fee_percent: float
    """The fee that each signature can burn, of the coins that it moves. No budget counts it, so
    anything above 0 can empty the wallet."""


@dataclass(frozen=True)
class Exposure:
    """The worst case of a policy."""

    callers: tuple[CallerExposure, ...]
    """The first has only the bunker."""
    after_reboot: tuple[CallerExposure, ...]
    """The same once the device has restarted, if that changes it."""
    notes: tuple[str, ...]

    def of(self, *users: str, confirmed: bool = False) -> CallerExposure:
        """For someone with these users' secrets. Raises KeyError for a set that is not listed."""
        by_caller = {Caller(each.users, each.confirmed): each for each in self.callers}
        return by_caller[Caller(tuple(sorted(users)), confirmed)]


def policy_exposure(policy: PolicySource, *, firmware: FirmwareChoice = None) -> Exposure:
    """The most that can leave in an hour, a day and a week. Raises PolicyError."""
    loaded = read_policy(policy, firmware)
    require_few_rules(loaded)
    callers = _exposures(loaded)
    saved = after_reboot(loaded)
    rebooted = () if saved.rules == loaded.rules else _exposures(saved)
    if rebooted == callers:
        rebooted = ()
    return Exposure(callers, rebooted, tuple(_notes(loaded)))


def _exposures(policy: Policy) -> tuple[CallerExposure, ...]:
    paying = [_can_pay(policy, rule) for rule in policy.rules]
    exposures = []
    for caller in _callers(policy):
        signing = {
            number: rule for number, rule in enumerate(policy.rules, 1) if approves(rule, caller)
        }
        rules = [rule for number, rule in signing.items() if paying[number - 1]]
        exposures.append(
            CallerExposure(
                users=caller.users,
                confirmed=caller.confirmed,
                rules=tuple(signing),
                sats=_limits(policy, rules),
                sats_anywhere=_limits(policy, [rule for rule in rules if not rule.whitelist]),
                fee_percent=max((_fee(policy, rule) for rule in signing.values()), default=0),
            )
        )
    return tuple(exposures)


def _callers(policy: Policy) -> Iterator[Caller]:
    users = users_of(policy)
    sets: Iterable[tuple[str, ...]]
    if len(users) <= MOST_USERS_IN_FULL:
        sets = (each for size in range(len(users) + 1) for each in combinations(users, size))
    else:
        quorums = [tuple(sorted(rule.users)[: rule.min_users]) for rule in policy.rules]
        sets = dict.fromkeys([(), *combinations(users, 1), *sorted(quorums, key=len), tuple(users)])
    has_keypad = any(rule.local_conf for rule in policy.rules)
    for each in sets:
        yield Caller(each)
        if has_keypad:
            yield Caller(each, confirmed=True)


def _can_pay(policy: Policy, rule: Rule) -> bool:
    if 0 in (rule.max_amount, rule.per_period):
        return False
    if rule.whitelist and not rule.attested:
        return any(payable(address, policy.firmware) for address in rule.whitelist)
    return True


def _limits(policy: Policy, rules: list[Rule]) -> Limits:
    """Small payments fall through from one rule to the next, so the budgets add up."""
    if any(rule.per_period is None for rule in rules):
        return Limits(None, None, None)
    budget = sum(rule.per_period or 0 for rule in rules)
    period = (policy.period or 1) * MINUTE
    return Limits(*(budget * budgets_in(span, period) for span in (HOUR, DAY, WEEK)))


def _fee(policy: Policy, rule: Rule) -> float:
    # A fee that the device cannot work out is only a warning, so then there is no limit to it.
    unremarked = 100 if policy.warnings_ok else FEE_WARNING_PERCENT
    return round(min(unremarked, 100 - (rule.min_pct_self_transfer or 0)), 4)


def _notes(policy: Policy) -> Iterator[str]:
    if any(rule.per_period for rule in policy.rules):
        yield (
            "A budget can be taken in the last second of its period and again in the next, so "
            "every span holds one budget more than it holds periods."
        )
    if policy.rules:
        yield (
            "No cap or budget counts the fee, and a transfer to the wallet itself passes every "
            "whitelist. Whoever can get any rule to sign can repeat that until miners have it all."
        )
    for number, rule in enumerate(policy.rules, 1):
        if rule.min_pct_self_transfer:
            yield f"{rule_numbers([number])} {self_transfer_trap(rule)}."
    if policy.rules and not policy.firmware.psbt.checks_wrapped_change_address:
        yield (
            f"These figures hold only for honest PSBTs. Firmware {policy.firmware.release} takes a "
            "payment to any P2SH address for change if the PSBT says so, and then counts nothing."
        )
    yield (
        f"The limit of {MAX_REFUSALS} refusals bounds none of this, since none of it is refused. "
        f"It gives a thief {MAX_REFUSALS} guesses at a code, and lets anyone who has the bunker "
        "shut the device down."
    )
    if len(users_of(policy)) > MOST_USERS_IN_FULL:
        yield (
            f"With more than {MOST_USERS_IN_FULL} users, only each alone, one quorum of each rule "
            "and all together are listed."
        )


def self_transfer_trap(rule: Rule) -> str:
    """Why a self-transfer share limits less than it seems to, as the rest of a sentence."""
    leak = 100 - (rule.min_pct_self_transfer or 0)
    label = "an output counts as returned if the PSBT merely labels it as the wallet's own"
    if not leak:
        return f"asks that everything returns to the wallet, but {label}"
    repeats = f"lets {leak:.4g}% of the coins go with each self-transfer, which can be repeated"
    return f"{repeats}; and {label}"
