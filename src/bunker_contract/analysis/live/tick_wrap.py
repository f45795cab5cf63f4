"""What a status says of the wrap of a Coldcard's tick count.

On hardware the count wraps every 12.4 days from power-up. The firmware finds a period's age by
subtracting raw ticks, so a period that is open at a wrap never ends. This is read in its source,
and has not been confirmed on a device.
"""

from dataclasses import dataclass

from ckbunker_client import HsmStatus
from coldcard_model import TICK_WRAP_SECONDS, UPTIME_AFTER_WRAP

from ..words import DAY, MINUTE, duration

# The uptime counts from the start of HSM mode, some unknown time after power-up.
_NOTICE = DAY


@dataclass(frozen=True)
class TickWrap:
    """How the wrap bears on a running device."""

    stuck: bool = False
    """The open period crossed a wrap, so the budgets will not renew until a reboot."""
    within: float | None = None
    """The next wrap comes in at most this many seconds. None if the status does not tell."""
    warning: str | None = None
    """What to tell the operator, if the budgets are stuck or soon may be."""


def tick_wrap(hsm: HsmStatus) -> TickWrap:
    """Read it from `status.hsm`. Without a period, or under `priv_over_ux`, it says nothing."""
    if not hsm.period:
        return TickWrap()
    period = hsm.period * MINUTE
    if hsm.period_ends is not None and hsm.period_ends > period:
        warning = (
            f"the period of {duration(period)} is said to end in {duration(hsm.period_ends)}: it "
            "was open when the tick count wrapped, and the budgets will not renew until a reboot"
        )
        return TickWrap(stuck=True, warning=warning)
    if hsm.uptime == UPTIME_AFTER_WRAP:
        warning = (
            "the tick count has wrapped, and the status no longer tells when it will again: a "
            "period that is open then never ends, so reboot the device, and at least every 12 days"
        )
        return TickWrap(warning=warning)
    if hsm.uptime is None or hsm.uptime >= TICK_WRAP_SECONDS:
        # Only a simulator counts that far, and its ticks do not wrap.
        return TickWrap()
    # The uptime is a signed difference, which turns negative halfway to the wrap.
    within = TICK_WRAP_SECONDS - hsm.uptime % TICK_WRAP_SECONDS
    if within > period + _NOTICE:
        return TickWrap(within=within)
    warning = (
        f"a real Coldcard's tick count wraps within {duration(within)}: a period that is open "
        "then never ends, so reboot the device before that"
    )
    return TickWrap(within=within, warning=warning)
