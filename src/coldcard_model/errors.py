"""The ways in which the device turns a command down."""


class DeviceError(Exception):
    """The device answered with an error. The text is the firmware's."""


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
