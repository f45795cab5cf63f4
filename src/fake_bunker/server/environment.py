"""Everything that outlives one run of the server: the device, the disk, the faults, the records."""

from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ..coldcard import FakeColdcard
from .explorer import Explorer
from .faults import Fault, Faults
from .journal import Journal
from .observers.hazard_watch import HazardWatch
from .observers.payments import KEPT_PAYMENTS, PaymentRecord
from .signal import Signal


class BunkerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How CKBunker is started. A `poll_seconds` of None stops its status poll."""

    mode: Literal["local", "login", "setup"] = "local"
    poll_seconds: Annotated[float, Meta(ge=0.01, le=1e9)] | None = 15
    password: str = "test1234"

    def __repr__(self) -> str:
        return f"BunkerSettings(mode={self.mode!r}, poll_seconds={self.poll_seconds})"


class Environment:
    """The world around CKBunker, from one reset of the fake to the next."""

    def __init__(
        self,
        coldcard: FakeColdcard,
        settings: BunkerSettings,
        changes: Signal,
        journal: Journal,
        cause_fault: Callable[[Fault], None],
    ) -> None:
        self.coldcard = coldcard
        self.device = coldcard.device
        self.clock = coldcard.clock
        self.random = coldcard.random
        self.settings = settings
        self.changes = changes
        """Notified whenever the status or the device may have changed."""
        self.journal = journal
        self.faults = Faults(changes, cause_fault)
        self.hazards = HazardWatch()
        self.payments: deque[PaymentRecord] = deque(maxlen=KEPT_PAYMENTS)
        self.payment_numbers = count(1)
        self.explorer = Explorer(self.device.chain, self.random)
        self.disk: dict[bytes, dict[str, Any]] = {}
        """CKBunker's settings files, by the key in the storage locker that opens each."""

    @property
    def device_reachable(self) -> bool:
        """Whether a command would get an answer."""
        return self.coldcard.plugged and self.device.powered

    def report_error(self, error: Exception) -> None:
        """Note a defect of the fake, or a use of what it does not model."""
        self.coldcard.errors.append(error)
