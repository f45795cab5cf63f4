"""The limits that keep checks from harming a device. They cannot be turned off.

Each guard gives the reason why a request may not go, or None.
"""

from collections.abc import Collection, Sequence

from ckbunker_client import MAX_SKEW_SECONDS, HsmStatus, Status
from coldcard_model import Policy, Spend, judge

from .ledger import Ledger
from .probes import Probe

REFUSAL_LIMIT = 50
"""Half of the count at which the device shuts down."""


def missing_secrets(users: Sequence[str], known: Collection[str]) -> str | None:
    """A probe goes with the credentials of all its users, or not at all."""
    missing = [user for user in users if user not in known]
    if missing:
        return f"the config has no secret for {', '.join(missing)}"
    return None


def changed_device(first: Status, now: Status) -> str | None:
    """What the passive checks saw must still be there."""
    if not now.connected:
        return "CKBunker has lost the device: it dropped it, or the device is off or unplugged"
    if _identity(first) != _identity(now):
        return "the device has restarted, or its policy has changed, since this run began"
    return None


def _identity(status: Status) -> tuple[object, ...]:
    hsm = status.hsm
    return status.xfp, hsm.active, hsm.chain, hsm.summary, hsm.policy_hash


def others_at_work(status: Status) -> str | None:
    """Someone who takes no turn, such as a browser, is in the middle of a request."""
    if status.busy_signing:
        return "someone else is signing"
    if status.waiting_users:
        return f"a credential of {', '.join(status.waiting_users)} is waiting on the bunker"
    if status.hsm.pending_auth:
        return "a credential is waiting on the device"
    return None


def too_many_refusals(refusals: int | None, *, with_credentials: bool) -> str | None:
    """Any request may be refused, and taking its credentials back can cost one more."""
    at_stake = 2 if with_credentials else 1
    if refusals is not None and refusals + at_stake <= REFUSAL_LIMIT:
        return None
    return (
        f"the device has {refusals} refusals and checks never take it past {REFUSAL_LIMIT}; "
        "a reboot resets the count"
    )


def skewed_clock(status: Status) -> str | None:
    """A TOTP step from the future locks its user out until then."""
    skew = status.clock_skew or 0
    if abs(skew) <= MAX_SKEW_SECONDS:
        return None
    side = "ahead of" if skew > 0 else "behind"
    return f"the clock is skewed: ours is {abs(skew):,.0f} s {side} the bunker's Date"


def over_shown_budget(
    running: Policy, spent: Sequence[int], probe: Probe, spend: Spend, *, should_sign: bool
) -> str | None:
    """By the policy that is really there, both now and if the period ends meanwhile."""
    unspent = [0] * len(running.rules)
    spent = spent or unspent
    signer_now = judge(running, spend, probe.users, spent=spent).rule
    signer_afresh = judge(running, spend, probe.users).rule
    cases = [(signer_now, spent), (signer_afresh, unspent)]
    if should_sign:
        # Even if the budget is too low for it now: a refusal would prove nothing.
        cases.append((signer_afresh, spent))
    for number, by_rule in cases:
        if number and (reason := over_half(running, number, by_rule[number - 1], probe.sats)):
            return f"rule #{number} has spent {reason}"
    return None


def over_hidden_budget(
    expected: Policy, number: int, hsm: HsmStatus, ledger: Ledger, sats: int
) -> str | None:
    """Spending is hidden, but no approval can have spent more than the rule's cap."""
    rule = expected.rules[number - 1]
    cap = rule.per_period if rule.max_amount is None else rule.max_amount
    by_others = (hsm.approvals or 0) - sum(entry.approved for entry in ledger)
    by_us = sum(entry.sats_spent for entry in ledger if entry.rule == number)
    if reason := over_half(expected, number, by_others * (cap or 0) + by_us, sats):
        return f"rule #{number} hides its spending, which may be up to {reason}"
    return None


def over_half(policy: Policy, number: int, spent: int, sats: int) -> str | None:
    """Signing under this rule would leave less than half of its budget."""
    budget = policy.rules[number - 1].per_period
    if budget is None or sats == 0 or 2 * (spent + sats) <= budget:
        return None
    return (
        f"{min(spent, budget):,} of its budget of {budget:,} sats, "
        f"and {sats:,} more would leave less than half"
    )
