"""A firmware as data: its features, limits and wording. Code asks the profile, never a version."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..errors import DeviceError, Problem
from .problems import Wording


@dataclass(frozen=True, kw_only=True)
class Firmware:
    """One release of the Coldcard's firmware, in the simulator or on hardware."""

    release: str
    """As the device reports it, such as `5.6.1`."""
    model: str
    """`Mk3` or `Mk4`."""
    hardware: bool = False
    """Floats have 32 bits and the tick count wraps. In the simulator neither is so."""
    wording: Wording = field(repr=False)
    hardened_mark: str
    """How it writes a hardened step of a path."""
    has_hsm_switch: bool
    """A menu setting must be on before it takes HSM and user commands."""
    has_policy_hash: bool
    bip137_headers: bool
    """A message signature's first byte tells the kind of address."""

    def __hash__(self) -> int:
        return hash(self.release)

    def on_hardware(self) -> Self:
        """The same release with the hardware's 32-bit floats and wrapping tick count."""
        return replace(self, hardware=True)

    def word(self, problem: Problem, /, **fields: Any) -> str:
        """What this firmware says for a problem."""
        return self.wording[problem].format_map(fields)

    def error(self, problem: Problem, /, **fields: Any) -> DeviceError:
        """The error to raise for a problem, in this firmware's words."""
        return DeviceError(self.word(problem, **fields), problem, fields)
