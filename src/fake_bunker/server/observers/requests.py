"""A client's request as the observers see it, from its arrival to the end of its handling."""

from dataclasses import dataclass, field
from enum import Enum, auto

from ..journal import Entry
from .payments import PaymentRecord

PAGE_LOAD = 0
"""The connection number of a request that came by HTTP."""


class Reach(Enum):
    """How far into what all clients share a request goes."""

    NOTHING = auto()
    SLOTS = auto()
    DEVICE = auto()


@dataclass(eq=False, slots=True)
class Request:
    """One action on a socket, or one page load that asks the device."""

    entry: Entry
    reach: Reach
    arrived: float
    """On the event loop's clock."""
    payment: PaymentRecord | None = None
    answered: bool = False
    """Whether a reply to it has been sent."""
    overlapped_by: tuple[int, ...] = field(default=(), repr=False)
    """The connections that have been reported for overlapping it."""

    @property
    def connection(self) -> int:
        """The number of its socket, or PAGE_LOAD."""
        return self.entry.connection
