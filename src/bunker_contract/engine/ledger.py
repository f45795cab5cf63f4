"""The requests of a run, each with the device's counters just before and just after it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from ckbunker_client import HsmStatus, Result, SignStatus

from .probes import Probe

Answer = TypeVar("Answer", bound=Result, covariant=True)


@dataclass(frozen=True)
class Entry(Generic[Answer]):
    """One request. The turn was held from `before` to `after`, so only a browser came between."""

    result: Answer
    before: HsmStatus
    after: HsmStatus | None
    """None if the device could not be asked any more."""
    seconds: float
    """From `before` to `after`."""
    probe: Probe | None = None
    """None for a message."""
    rule: int | None = None
    """The rule whose budget an approval spends, as far as that is known."""

    @property
    def approved(self) -> bool:
        """By the answer: the policy said yes, even if no signature came of it."""
        return self.result.approved or self.result.status is SignStatus.SIGNED

    @property
    def refused(self) -> bool:
        """By the answer."""
        return self.result.status is SignStatus.REJECTED

    @property
    def sats_spent(self) -> int:
        """Of the budget of `rule`, by the answer."""
        return self.probe.sats if self.probe and self.approved else 0

    @property
    def counted(self) -> tuple[int, int] | None:
        """The approvals and refusals that the device counted meanwhile."""
        if self.after is None:
            return None
        approvals = (self.after.approvals or 0) - (self.before.approvals or 0)
        refusals = (self.after.refusals or 0) - (self.before.refusals or 0)
        return approvals, refusals

    @property
    def crossed(self) -> bool:
        """The device counted more than one request."""
        return sum(self.counted or ()) > 1

    @property
    def last_refusal(self) -> str:
        """The device's reason, if the last thing that it did was to refuse."""
        return (self.after and self.after.last_refusal) or ""


Ledger = list[Entry[Result]]
