"""Traps in a policy that the firmware loads without a word."""

from collections.abc import Iterator
from itertools import combinations
from math import inf
from typing import Any, NamedTuple

from coldcard_model.bitcoin.chain import Chain
from coldcard_model.policy.policy import Policy, Rule

from .offline import is_of_chain

_FLAGS = (
    "must_log",
    "never_log",
    "warnings_ok",
    "priv_over_ux",
    "local_conf",
    "allow_zeroval_outs",
)


class Finding(NamedTuple):
    code: str
    text: str


def lint(document: dict[str, Any], policy: Policy, chain: Chain) -> Iterator[Finding]:
    rules = list(enumerate(policy.rules, 1))
    for number, rule in rules:
        yield from (
            Finding(code, f"rule #{number} {text}") for code, text in _rule_findings(rule, chain)
        )
    for (first, earlier), (second, later) in combinations(rules, 2):
        if _shadows(earlier, later):
            until = "" if earlier.per_period is None else " until its budget is spent"
            yield Finding(
                "shadowed",
                f"rule #{second} is shadowed: rule #{first} signs all that it would{until}",
            )
        if _split(earlier, later, policy):
            text = f"the whitelist is split over rule #{first} and rule #{second}: a batch that pays both is refused"
            yield Finding("split-whitelist", text)
    places = [("the policy", document)]
    for number, given in enumerate(document.get("rules") or (), 1):
        places += [
            (f"rule #{number}", given),
            (f"rule #{number}", given.get("whitelist_opts") or {}),
        ]
    for place, given in places:
        for key in _FLAGS:
            if isinstance(value := given.get(key), str) and value:
                yield Finding(
                    "string-flag",
                    f'{place} has {key} as the string "{value}"; any such string means true',
                )
    if not policy.allow_sl:
        text = "there is no allow_sl: CKBunker exits at start unless its own set-up page installs this and adds one"
        yield Finding("no-allow-sl", text)
    if policy.boot_to_hsm:
        way_out = (
            "its code in the first minute"
            if len(policy.boot_to_hsm) == 6 and policy.boot_to_hsm.isdigit()
            else ""
        )
        text = (
            f"the only way out of HSM mode is {way_out}"
            if way_out
            else "the device can never leave HSM mode"
        )
        yield Finding(
            "boot-to-hsm", f"with boot_to_hsm {text}, and each boot starts with the budgets spent"
        )


def _rule_findings(rule: Rule, chain: Chain) -> Iterator[tuple[str, str]]:
    for key in ("max_amount", "per_period"):
        if getattr(rule, key) == 0:
            yield (
                "zero-cap",
                f"has a zero {key}, which is not saved: after a reboot it is unlimited",
            )
    if _cap(rule) == inf and not rule.users and not rule.local_conf:
        yield "unlimited", "is unlimited and needs no user: it signs any amount unattended"
    if rule.max_amount and rule.per_period is None:
        yield (
            "no-period-limit",
            "has a cap but no period limit (per_period): repeated payments can empty the wallet",
        )
    for address in rule.whitelist:
        if not is_of_chain(address, chain):
            yield (
                "other-chain",
                f"lists {address}, which is of another chain than {chain} and never matches",
            )


def _cap(rule: Rule) -> float:
    return min(inf if cap is None else cap for cap in (rule.max_amount, rule.per_period))


def _admits(rule: Rule, other: Rule) -> bool:
    """Whether it accepts every destination that the other does."""
    if not rule.whitelist:
        return True
    same_kind = (
        rule.attested == other.attested and rule.ignores_zero_outputs >= other.ignores_zero_outputs
    )
    return bool(other.whitelist) and same_kind and rule.listed >= other.listed


def _satisfied_by(rule: Rule, other: Rule) -> bool:
    """Whether whoever may approve under the other may approve under it."""
    outsiders = len(set(other.users) - set(rule.users))
    return (
        max(other.min_users - outsiders, 0) >= rule.min_users
        and rule.local_conf <= other.local_conf
    )


def _shadows(earlier: Rule, later: Rule) -> bool:
    # A second budget for the same people is a deliberate overflow; a stricter rule behind a looser one is not.
    overflow = earlier.per_period is not None and _satisfied_by(later, earlier)
    return (
        not overflow
        and earlier.wallet in (None, later.wallet)
        and _cap(earlier) >= _cap(later)
        and _admits(earlier, later)
        and _satisfied_by(earlier, later)
        and (earlier.min_pct_self_transfer or 0) <= (later.min_pct_self_transfer or 0)
        and set(earlier.patterns) <= set(later.patterns)
    )


def _split(one: Rule, other: Rule, policy: Policy) -> bool:
    return bool(one.whitelist and other.whitelist) and not any(
        _admits(rule, one)
        and _admits(rule, other)
        and (_satisfied_by(rule, one) or _satisfied_by(rule, other))
        for rule in policy.rules
    )
