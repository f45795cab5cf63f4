"""What a check is: one function of a target, with an id, what it needs and what it costs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

from .probes import Probe
from .target import Target

Body = Callable[[Target], Awaitable[str]]
"""Returns what it saw, if that was right. Otherwise it calls one of `endings`."""


class Stage(StrEnum):
    """The part of the protocol that a check is about. Only the first is passive."""

    SESSION = "session"
    MESSAGE = "message"
    AUTO = "auto"
    WITHOUT_USERS = "without_users"
    WITH_USERS = "with_users"
    CODES = "codes"
    LIMITS = "limits"
    HONESTY = "honesty"
    COUNTERS = "counters"


@dataclass(frozen=True)
class Cost:
    """What a check adds to the counters of a healthy device."""

    refusals: int = 0
    approvals: int = 0
    sats: int = 0


@dataclass(frozen=True)
class Check:
    """One line of a plan, and of a report."""

    id: str
    stage: Stage
    run: Body
    needs: tuple["Check", ...] = ()
    """It runs only if these passed."""
    after: tuple["Check", ...] = ()
    """These run before it, however they end."""
    cost: Cost = Cost()
    probe: Probe | None = None
    only_if_hidden: bool = False
    """Where the policy can be read, the passive comparison has proved this already, for free."""
    obstacle: str | None = None
    """Why it will be held back, where the config alone tells. A dry run reports it."""
    out_of_reach: str | None = None
    """Why it will be skipped, where the config alone tells."""
    asked_for: bool = False
    """It was chosen by its id, so a run that skips it has not verified what it was for."""
