"""The exceptions that the client raises."""

from .causes import Cause as Cause


class BunkerError(Exception):
    """Something did not work. `cause` is for a program to act on, and `detail` for a person."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(cause, detail)
        self.cause = cause
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}"


class ConnectError(BunkerError):
    """The bunker could not be reached, the connection to it broke, or the time ran out."""
