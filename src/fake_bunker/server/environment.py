"""Everything that outlives one run of the server: the device, the disk, the faults, the records."""

from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any

from ..coldcard import FakeColdcard
from ..settings import BunkerSettings
from .explorer import Explorer
from .faults import Fault, Faults
from .hazard_watch import HazardWatch
from .journal import Journal
from .payments import KEPT_PAYMENTS, PaymentRecord
from .signal import Signal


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
