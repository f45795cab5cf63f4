"""The bunker's status. The field names are those on the wire; PROTOCOL.md explains each."""

import hmac
from base64 import b64decode
from hashlib import sha256
from typing import Annotated, Any

from msgspec import Meta, Struct

PREVIEW_UNDER_WAY = "Wait..."


class HsmStatus(Struct, frozen=True):
    """What the device reports.

    None means that it does not say: it is not attached, not in HSM mode, or under `priv_over_ux`.
    """

    active: bool = False
    chain: str | None = None
    policy_hash: str | None = None
    summary: str | None = None
    approvals: int | None = None
    refusals: int | None = None
    last_refusal: str | None = None
    period: int | None = None
    period_ends: int | None = None
    has_spent: tuple[int, ...] | None = None
    """By rule. None also while no period is running."""
    sl_reads: int | None = None
    uptime: float | None = None
    users: tuple[str, ...] | None = None
    pending_auth: int | None = None
    """How many credentials wait on the device for the next PSBT."""
    next_local_code: Annotated[str, Meta(pattern=r"\A(?:[A-Za-z0-9+/]{4})+\Z")] | None = None
    wallets: tuple[str, ...] | None = None
    policy_available: bool | None = None
    approval_wait: bool = False


class Slot(Struct, frozen=True):
    """A place on the bunker for one user's credential. Any connection can put anything into it."""

    name: Any = ""
    has_guess: str = ""


class Status(Struct, frozen=True):
    """What the bunker knows of itself and, in `hsm`, what it last read from the device."""

    connected: bool
    hsm: HsmStatus
    pending_auth: tuple[Slot, ...] = ()
    xfp: Annotated[str, Meta(pattern=r"\A[0-9A-Fa-f]{8}\Z")] | None = None
    serial_number: str | None = None
    is_testnet: bool = False
    force_local_mode: bool = False
    setup_mode: bool = False
    busy_signing: bool = False
    psbt_hash: str | None = None
    psbt_size: int | None = None
    psbt_preview: str | None = None
    local_code: str | None = None
    sl_loaded: bool = False
    tor_enabled: bool | None = None
    tord_good: bool = False
    onion_addr: str | None = None
    clock_skew: float | None = None
    """Not on the wire: the seconds that our clock is ahead of the page's `Date`. None in a push."""

    @property
    def is_busy(self) -> bool:
        """Whether a signature or a preview is under way. Signing a message does not show."""
        return self.busy_signing or self.psbt_preview == PREVIEW_UNDER_WAY

    @property
    def waiting_users(self) -> list[str]:
        """Whose credentials wait on the bunker for the next PSBT, whoever submits it."""
        return [str(slot.name) for slot in self.pending_auth if slot.has_guess and slot.name]

    def local_code_for(self, psbt: bytes) -> str | None:
        """What to type at the keypad to confirm this binary PSBT next. None if no rule asks."""
        if self.hsm.next_local_code is None:
            return None
        digest = hmac.digest(b64decode(self.hsm.next_local_code), sha256(psbt).digest(), "sha256")
        number = int.from_bytes(digest[-4:], "big") & 0x7FFF_FFFF
        return f"{number % 1_000_000:06d}"
