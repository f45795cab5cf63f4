"""The log that the device writes to its MicroSD card."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

KEPT_ENTRIES = 200


@dataclass
class AuditEntry:
    """What the device logged of one request."""

    folder: str
    digest: bytes
    request: Callable[[], str] = field(repr=False)
    """Rendered only when read: a transaction's story costs more than its signature."""
    outcome: list[str] = field(default_factory=list)

    @property
    def path(self) -> str:
        """The file on the card."""
        return f"{self.folder}/{self.digest[-8:].hex()}.log"

    @cached_property
    def text(self) -> str:
        """What was added to that file."""
        return "\n".join([self.request(), *self.outcome, "", "===", "", ""])


@dataclass
class Card:
    """The MicroSD card, with the latest entries."""

    inserted: bool = True
    entries: deque[AuditEntry] = field(default_factory=lambda: deque(maxlen=KEPT_ENTRIES))
