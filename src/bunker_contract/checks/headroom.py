"""Passive checks of what a device runs out of: refusals, locker reads, budget and ticks."""

from coldcard_model import MAX_REFUSALS

from ..analysis.live.budgets import budget_status
from ..analysis.live.tick_wrap import tick_wrap as read_tick_wrap
from ..engine import guards
from ..engine.endings import fail, hold, skip, warn
from ..engine.observer import Observer

_ALARMING_REFUSALS = 80


async def refusal_headroom(target: Observer) -> str:
    """The device is far from the count of refusals at which it shuts down."""
    refusals = target.status.hsm.refusals or 0
    seen = f"{refusals} refusals since boot; at {MAX_REFUSALS} the device shuts down"
    advice = "Find out what is being refused, and reboot the device to reset the count."
    if refusals >= _ALARMING_REFUSALS:
        fail(f"fewer than {_ALARMING_REFUSALS} refusals", seen, advice)
    if refusals >= guards.REFUSAL_LIMIT:
        warn(seen, advice)
    return seen


async def locker_headroom(target: Observer) -> str:
    """CKBunker could start again, or take a dropped device back."""
    shown = target.running.shown or skip("locker reads are not shown")
    if not shown.allow_sl:
        warn("the policy allows no locker reads", "CKBunker will exit at its next start")
    left = budget_status(target.status).locker_reads_left
    seen = (
        f"{left} of {shown.allow_sl} locker reads left; "
        "each start of CKBunker uses one, and so does each return of a dropped device"
    )
    if not left:
        warn(seen, "CKBunker will exit at the next one unless the device is rebooted first")
    return seen


async def budget_headroom(target: Observer) -> str:
    """Each rule has at least a tenth of its budget left."""
    if not target.running.shown:
        skip("budgets are not shown")
    found = budget_status(target.status)
    if found.unknown:
        hold(found.unknown)
    seen = "; ".join(
        f"rule #{each.rule} has {each.left:,} of {each.limit:,} sats left" for each in found.budgets
    )
    if any(10 * (each.left or 0) < each.limit for each in found.budgets):
        if found.renews_in is None:
            warn(seen, "budgets are refilled only by a reboot")
        warn(seen, f"budgets are refilled in {found.renews_in} s")
    return seen or "no rule has a budget"


async def tick_wrap(target: Observer) -> str:
    """The wrap of the device's tick count has not stopped the budgets, and is not about to."""
    shown = target.running.shown or skip("the period and the uptime are not shown")
    if all(rule.per_period is None for rule in shown.rules):
        skip("no rule has a budget")
    if warning := read_tick_wrap(target.status.hsm).warning:
        warn(warning, "this is read in the firmware's source, and not confirmed on a device")
    return "the status shows no period that is stuck at a wrap of the tick count, or soon may be"
