"""The machine that CKBunker runs on: everything that outlives one run of the server."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from coldcard_model.device.coldcard import Coldcard

from ..clock import Clock
from ..settings import BunkerSettings
from .faults import Faults
from .journal import Journal
from .signal import Signal


@dataclass
class Host:
    settings: BunkerSettings
    device: Coldcard
    clock: Clock
    random: Random
    changes: Signal
    journal: Journal
    faults: Faults
    broadcast: Callable[[bytes], str]
    """Takes a final transaction and gives its id."""
    report_error: Callable[[Exception], None]
    plugged: bool = True
    disk: dict[bytes, dict[str, Any]] = field(default_factory=dict, repr=False)
    """CKBunker's settings files, by the key in the storage locker that opens each."""

    @property
    def device_reachable(self) -> bool:
        return self.plugged and self.device.powered
