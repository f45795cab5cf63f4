"""What a check is, and the ways it can end. Checks raise rather than assert, which `python -O` would remove."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, NoReturn

from .probes import Probe
from .report import Outcome, State

if TYPE_CHECKING:
    from .target import Target

Body = Callable[["Target"], Awaitable[str]]
"""Returns what it saw, if that was right."""


class Stage(StrEnum):
    """In the order in which they run. Only the first is passive."""

    SESSION = "session"
    MESSAGE = "message"
    AUTO = "auto"
    WITHOUT_USERS = "without_users"
    WITH_USERS = "with_users"
    CODES = "codes"
    LIMITS = "limits"
    HONESTY = "honesty"
    COUNTERS = "counters"


class Ended(Exception):
    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome


@dataclass(frozen=True)
class Cost:
    refusals: int = 0
    approvals: int = 0
    sats: int = 0


@dataclass(frozen=True)
class Check:
    id: str
    stage: Stage
    run: Body
    needs: tuple["Check", ...] = ()
    cost: Cost = Cost()
    probe: Probe | None = None
    only_if_hidden: bool = False
    """Where the policy can be read, the passive comparison has proved this already, for free."""


def fail(expected: str, seen: str, advice: str) -> NoReturn:
    raise Ended(Outcome(State.FAIL, seen, expected, advice))


def expect(condition: object, expected: str, seen: str, advice: str) -> None:
    if not condition:
        fail(expected, seen, advice)


def warn(seen: str, advice: str) -> NoReturn:
    raise Ended(Outcome(State.WARN, seen, advice=advice))


def hold(reason: str) -> NoReturn:
    raise Ended(Outcome(State.HELD, reason))


def skip(reason: str) -> NoReturn:
    raise Ended(Outcome(State.SKIP, reason))
