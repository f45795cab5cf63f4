"""A firmware as data: its features, limits and wording. Code asks the profile, never a version."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ..errors import DeviceError, Objection, Problem
from .dialects import Dialect
from .floats import DOUBLE, SINGLE, Floats, PrintedFloat
from .problems import Wording
from .psbt_traits import PsbtTraits
from .usb_profiles import UsbProfile


@dataclass(frozen=True, kw_only=True, repr=False)
class Firmware:
    """One release of the Coldcard's firmware, in the simulator or on hardware."""

    release: str
    """As the device reports it, such as `5.6.1`."""
    model: str
    """`Mk3` or `Mk4`."""
    hardware: bool = False
    """Floats have 32 bits and the tick count wraps. In the simulator neither is so."""
    wording: Wording
    dialect: Dialect
    psbt: PsbtTraits
    usb: UsbProfile
    has_hsm_switch: bool
    """A menu setting must be on before it takes HSM and user commands."""
    needs_unique_wallet: bool
    """A rule cannot name a wallet whose name is enrolled twice."""
    vetoes_warnings_first: bool
    """A policy without rules refuses a PSBT for its warnings, if it has any."""
    trims_paths: bool
    """White space around a path is dropped."""
    bip137_headers: bool
    """A message signature's first byte tells the kind of address."""
    message_spaces: int
    """The most spaces in a row that a message may have."""
    checks_message_length_first: bool
    """Otherwise a character that cannot be printed is the first complaint."""

    def __hash__(self) -> int:
        return hash(self.release)

    def __repr__(self) -> str:
        return f"Firmware(release={self.release!r}, hardware={self.hardware})"

    @property
    def floats(self) -> Floats:
        """Its arithmetic."""
        return SINGLE if self.hardware else DOUBLE

    @property
    def hardened_mark(self) -> str:
        """How it writes a hardened step of a path."""
        return self.dialect.hardened_mark

    @property
    def has_policy_hash(self) -> bool:
        """Whether its status has a `policy_hash`."""
        return self.dialect.has_hash

    @property
    def rule_keys(self) -> frozenset[str]:
        """The keys that a rule may have."""
        return self.dialect.rule_keys

    @property
    def multisig_share_word(self) -> str:
        """The entry of `share_addrs` that stands for the addresses of multisig wallets."""
        return next(iter(self.dialect.multisig_words))

    def on_hardware(self) -> Self:
        """The same release with the hardware's 32-bit floats and wrapping tick count."""
        return replace(self, hardware=True)

    def word(self, problem: Problem, /, **fields: Any) -> str:
        """What this firmware says for a problem."""
        for name, value in fields.items():
            if isinstance(value, float):
                fields[name] = PrintedFloat(value, self.floats)
        return self.wording[problem].format_map(fields)

    def error(self, problem: Problem, /, **fields: Any) -> DeviceError:
        """The error to raise for a problem, in this firmware's words."""
        return DeviceError(self.word(problem, **fields), problem, fields)

    def objection(self, problem: Problem, /, **fields: Any) -> Objection:
        """A reason to refuse, which is worded only when someone asks."""
        return Objection(problem, fields, self.word)
