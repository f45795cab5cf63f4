"""The ways in which a check ends early. They raise, since `python -O` would remove an assert."""

from typing import NoReturn

from .report import Outcome, State


class Ended(Exception):
    """The check is over, with this outcome."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome


def fail(expected: str, seen: str, advice: str) -> NoReturn:
    """The deployment is wrong."""
    raise Ended(Outcome(State.FAIL, seen, expected, advice))


def warn(seen: str, advice: str) -> NoReturn:
    """The deployment is right, and will not stay so by itself."""
    raise Ended(Outcome(State.WARN, seen, advice=advice))


def hold(reason: str) -> NoReturn:
    """It cannot be told whether the deployment is right."""
    raise Ended(Outcome(State.HELD, reason))


def skip(reason: str) -> NoReturn:
    """The check does not apply."""
    raise Ended(Outcome(State.SKIP, reason))
