"""A request that needs approval: at once from the policy, or later from the person at the keypad."""

from collections.abc import Callable
from typing import Generic, Literal, TypeVar

from ..errors import DeviceError, Refused

Result = TypeVar("Result")


class Prompt(Generic[Result]):
    def __init__(
        self, subject: Literal["transaction", "message", "policy"], carry_out: Callable[[], Result]
    ) -> None:
        self.subject = subject
        self.waiting = True
        self._carry_out = carry_out
        self._outcome: Result | Exception = Refused()

    def approve(self) -> None:
        try:
            self._outcome = self._carry_out()
        except DeviceError as error:
            self._outcome = error
        self.waiting = False

    def dismiss(self, reason: Exception) -> None:
        self._outcome, self.waiting = reason, False

    def result(self) -> Result:
        """Raises Refused or DeviceError."""
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome
