"""The ways in which the device turns a command down.

What went wrong is a `Problem` with fields. A firmware profile puts it into words, so code reads
`error.problem` and `error.fields`, and only people and the wire see the text.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Any


class Problem(Enum):
    """The base of the enums that name what a firmware can object to."""


class DeviceError(Exception):
    """The device answered with an error. The text is the firmware's; see `Firmware.error`."""

    def __init__(
        self, text: str, problem: Problem | None = None, fields: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(text)
        self.problem = problem
        self.fields = fields or {}


class InvalidPsbt(DeviceError):
    """The firmware gives two fixed texts for a malformed PSBT; `detail` is our own explanation."""

    def __init__(self, detail: str, text: str = "Invalid PSBT") -> None:
        super().__init__(text)
        self.detail = detail


class PolicyError(DeviceError):
    """The firmware would not load this policy."""


class Refused(Exception):
    """The policy or the person said no. The reason is only in the status."""


class Busy(Exception):
    """Another request is on the device's screen."""


class NotModelled(Exception):
    """The real stack has an answer here and the fake does not know it."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"fake-bunker does not model {feature}")


def explain(error: Exception) -> str:
    """For people: the text, with our explanation where the firmware gives none."""
    return f"{error} ({error.detail})" if isinstance(error, InvalidPsbt) else str(error)


def require(condition: object, detail: str) -> None:
    """One of the firmware's unexplained PSBT checks."""
    if not condition:
        raise InvalidPsbt(detail)
