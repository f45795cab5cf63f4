"""A request that needs approval: at once from the policy, or later from the person."""

from collections.abc import Callable, Sequence
from typing import Generic, Literal, TypeVar

from ..errors import DeviceError, Refused

Result = TypeVar("Result")
Subject = Literal["transaction", "message", "policy", "wallet", "address"]


class Prompt(Generic[Result]):
    """`carry_out` runs on approval and may raise DeviceError. `describe` gives the screen."""

    def __init__(
        self,
        subject: Subject,
        carry_out: Callable[[], Result],
        describe: Callable[[], str] = str,
    ) -> None:
        self.subject = subject
        self.describe = describe
        self.waiting = True
        self.sats: int | None = None
        """What a transaction sends out of the wallet."""
        self.rule: int | None = None
        """The number of the rule that approved it."""
        self.users: Sequence[str] = ()
        """Whose credentials the policy took."""
        self.refusal: str | None = None
        """The policy's reason, if it refused."""
        self._carry_out = carry_out
        self._outcome: Result | Exception = Refused()

    @property
    def signed(self) -> bool:
        """Whether it was approved, and then carried out without an error."""
        return not isinstance(self._outcome, Exception)

    def approve(self) -> None:
        """Carry it out."""
        try:
            self._outcome = self._carry_out()
        except DeviceError as error:
            self._outcome = error
        self.waiting = False

    def dismiss(self, reason: Exception) -> None:
        """End it undone. `result` will raise the reason."""
        self._outcome = reason
        self.waiting = False

    def then(self, step: Callable[[Result], Result]) -> None:
        """Pass the result through one more step, now or on approval. It may raise DeviceError."""
        if self.waiting:
            first = self._carry_out
            self._carry_out = lambda: step(first())
        elif self.signed:
            self._outcome = step(self.result())

    def result(self) -> Result:
        """Raises Refused or DeviceError."""
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome
