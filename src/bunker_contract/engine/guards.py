"""The limits within which active checks stay, so that checking never harms a device. They cannot be turned off."""

from ckbunker_client import Status
from ckbunker_client.sharing.steps import MAX_SKEW_SECONDS
from coldcard_model.policy.policy import Policy

MAX_REFUSALS = 50


def others_at_work(status: Status) -> str | None:
    if status.busy_signing:
        return "someone else is signing"
    if status.waiting_users:
        return f"a credential of {', '.join(status.waiting_users)} is waiting on the bunker"
    return "a credential is waiting on the device" if status.hsm.pending_auth else None


def too_many_refusals(status: Status, at_stake: int) -> str | None:
    """Any request may be refused, also one that should be signed."""
    refusals = status.hsm.refusals
    if refusals is not None and refusals + at_stake <= MAX_REFUSALS:
        return None
    return f"the device has {refusals} refusals and checks never take it past {MAX_REFUSALS}; a reboot resets the count"


def over_half_budget(
    policy: Policy, number: int | None, sats: int, spent: list[int], *, known: bool
) -> str | None:
    """Whether signing under this rule would leave less than half of its budget."""
    budget = policy.rules[number - 1].per_period if number else None
    if not number or budget is None or not sats or 2 * (spent[number - 1] + sats) <= budget:
        return None
    state = "has spent" if known else "hides its spending, which may be up to"
    return (
        f"rule #{number} {state} {min(spent[number - 1], budget):,} of its budget of {budget:,} sats, "
        f"and {sats:,} more would leave less than half"
    )


def skewed_clock(status: Status) -> str | None:
    skew = status.clock_skew or 0
    if abs(skew) <= MAX_SKEW_SECONDS:
        return None
    return f"the clock is skewed: ours is {abs(skew):,.0f} s {'ahead of' if skew > 0 else 'behind'} the bunker's Date"
