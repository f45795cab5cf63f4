"""The ways in which the device turns a command down.

What went wrong is a `Problem` with fields. A firmware profile puts it into words, so code reads
`error.problem` and `error.fields`, and only people and the wire see the text.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class Problem(Enum):
    """The base of the enums that name what a firmware can object to."""


@dataclass(frozen=True, slots=True)
class Objection:
    """Why a policy or one of its rules says no. `str()` gives the firmware's words."""

    problem: Problem
    fields: Mapping[str, Any] = field(hash=False)
    word: Callable[..., str] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.word(self.problem, **self.fields)


class DeviceError(Exception):
    """The device answered with an error. The text is the firmware's; see `Firmware.error`."""

    def __init__(
        self, text: str, problem: Problem | None = None, fields: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(text)
        self.problem = problem
        self.fields = fields or {}


class PolicyError(DeviceError):
    """The firmware would not load this policy."""

    source_file = "hsm.py"
    """The file of its own that the firmware names when it reports this over USB."""


class Refused(Exception):
    """The policy or the person said no. On the wire, the reason is only in the status."""

    def __init__(self, reason: Objection | None = None) -> None:
        super().__init__()
        self.reason = reason


class Busy(Exception):
    """Another request is on the device's screen."""


class NotModelled(Exception):
    """The real stack has an answer here and the fake does not know it."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"fake-bunker does not model {feature}")


def explain(error: Exception) -> str:
    """For people: the text, with our explanation where the firmware gives none."""
    if isinstance(error, DeviceError) and "detail" in error.fields:
        return f"{error} ({error.fields['detail']})"
    return str(error)
