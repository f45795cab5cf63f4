"""A record of each request to sign a PSBT: what the device did, and what the client was told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from coldcard_model import Prompt

from ..journal import Entry

KEPT_PAYMENTS = 1000

Outcome = Literal["waiting", "signed", "refused", "failed"]


@dataclass(eq=False, slots=True)
class PaymentRecord:
    """One `submit_psbt`."""

    number: int
    time: float
    """When it arrived, on the fake's clock."""
    psbt_hash: str
    """The hash that the client named."""
    frames: list[Entry] = field(repr=False)
    """All that its connection sent since its last payment, and the replies."""
    outcome: Outcome = "waiting"
    """How the bunker's handling of it ended. A payment that failed may have been signed."""
    reason: str | None = None
    """Why it was refused, or failed."""
    sats: int | None = None
    """All outputs but change. None if the device never read the PSBT."""
    rule: int | None = None
    """The rule that approved it, counted from 1."""
    users: Sequence[str] = ()
    """Whose credentials the device took for it."""
    answered: bool = False
    """Whether the whole answer was sent to the client."""
    psbt: bytes | None = field(default=None, repr=False)
    """What the device was given. It may be another client's upload."""
    _result: bytes | None = field(default=None, repr=False)
    _on_screen: Prompt[bytes] | None = field(default=None, repr=False)

    @property
    def result(self) -> bytes | None:
        """The PSBT or transaction that the device signed, if it did."""
        if self._on_screen:
            self.follow(self._on_screen)
        return self._result

    @property
    def signed(self) -> bool:
        """Whether the device signed, whatever the client was told."""
        return self.result is not None

    def follow(self, prompt: Prompt[bytes]) -> None:
        """Take down what the device makes of the PSBT. A person may answer it later."""
        self.sats = prompt.sats
        self.rule = prompt.rule
        self.users = prompt.users
        self.reason = prompt.refusal or self.reason
        if prompt.waiting:
            self._on_screen = prompt
            return
        self._on_screen = None
        if prompt.signed:
            self._result = prompt.result()

    def end(self, outcome: Outcome, reason: str | None = None) -> None:
        """Set the outcome, unless it is set already."""
        if self.outcome == "waiting":
            self.outcome = outcome
            self.reason = reason

    def public(self) -> dict[str, Any]:
        """As the control API shows it."""
        return {
            "number": self.number,
            "time": self.time,
            "psbt_hash": self.psbt_hash,
            "outcome": self.outcome,
            "reason": self.reason,
            "sats": self.sats,
            "rule": self.rule,
            "users": list(self.users),
            "signed": self.signed,
            "answered": self.answered,
            "frames": [entry._asdict() for entry in sorted(self.frames)],
        }
