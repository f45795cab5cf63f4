"""The state that all connections share: one PSBT, one set of credentials, the device's report."""

import re
from base64 import b64decode
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from coldcard_model import local_code

from .errors import require

_BLANK_SLOTS = 5
_MAGIC = b"psbt\xff"
_MAGIC_IN_HEX = b"70736274ff"
_MAGIC_IN_BASE64 = b"cHNidP"


@dataclass(eq=False, slots=True)
class CredentialSlot:
    """A place for one user's code or password. Clients may put any JSON value into it."""

    name: Any
    has_name: bool
    """Whether the name came from the device."""
    step: Any = 0
    guess: Any = field(default="", repr=False)

    @property
    def filled(self) -> bool:
        """Whether the next submission passes it on to the device."""
        return bool(self.name and self.guess)

    def offer(self, step: Any, guess: Any) -> None:
        """Fill it, or blank it with an empty guess."""
        self.step = step
        len(guess)  # a guess without a length is an error, after the step has been stored
        self.guess = guess

    def public(self) -> dict[str, Any]:
        """As the status shows it."""
        return {
            "name": self.name,
            "has_name": self.has_name,
            "has_guess": "x" * len(self.guess),
            "totp": self.step,
        }


@dataclass
class BunkerStatus:
    """What every page and every push shows, and the secrets behind it."""

    force_local_mode: bool
    setup_mode: bool
    connected: bool = False
    serial_number: str | None = None
    xfp: str | None = None
    is_testnet: bool = False
    hsm: dict[str, Any] = field(default_factory=dict)
    """The device's report, as old as the last time that the server asked."""
    sl_loaded: bool = False
    tor_enabled: bool | None = False
    psbt: bytes | None = None
    psbt_hash: str | None = None
    psbt_preview: str | None = None
    local_code: str | None = None
    busy_signing: bool = False
    slots: list[CredentialSlot] = field(default_factory=list)

    def public(self) -> dict[str, Any]:
        """As clients get it."""
        return {
            "connected": self.connected,
            "serial_number": self.serial_number,
            "hsm": self.hsm,
            "is_testnet": self.is_testnet,
            "sl_loaded": self.sl_loaded,
            "force_local_mode": self.force_local_mode,
            "setup_mode": self.setup_mode,
            "psbt_hash": self.psbt_hash,
            "psbt_size": self.psbt and len(self.psbt),
            "local_code": self.local_code,
            "psbt_preview": self.psbt_preview,
            "busy_signing": self.busy_signing,
            "tord_good": False,
            "onion_addr": None,
            "tor_enabled": self.tor_enabled,
            "pending_auth": [slot.public() for slot in self.slots],
            "xfp": self.xfp,
        }

    def forget_device(self) -> None:
        """Show no device. The PSBT stays, and the credentials go."""
        self.connected = False
        self.serial_number = None
        self.xfp = None
        self.is_testnet = False
        self.hsm = {}
        self.reset_slots()

    def reset_slots(self) -> None:
        """One empty slot for each user, or nameless ones if the device shows no users."""
        names = self.hsm.get("users") or [""] * _BLANK_SLOTS
        self.slots = [CredentialSlot(name, bool(name)) for name in names]

    def clear_psbt(self) -> None:
        """Empty the PSBT slot."""
        self.psbt = self.psbt_hash = self.psbt_preview = self.local_code = None

    def load_psbt(self, content: bytes) -> None:
        """Take a binary, hex or base64 file. The old PSBT is gone even if this one is refused."""
        self.clear_psbt()
        psbt = _decoded(content)
        require(psbt.startswith(_MAGIC), "File does not have PSBT magic number at start.")
        self.psbt = psbt
        self.psbt_hash = sha256(psbt).hexdigest()
        self.update_local_code()

    def update_local_code(self) -> None:
        """Show what to type on the keypad for the PSBT in the slot, if a rule wants a code."""
        seed = self.hsm.get("next_local_code")
        self.local_code = None
        if seed and self.psbt_hash:
            self.local_code = local_code(bytes.fromhex(self.psbt_hash), seed)


def _decoded(content: bytes) -> bytes:
    if content.startswith(_MAGIC_IN_BASE64):
        return b64decode(content)
    if content[: len(_MAGIC_IN_HEX)].lower() == _MAGIC_IN_HEX:
        return bytes.fromhex(re.sub("[^0-9a-fA-F]", "", content.decode("ascii")))
    return content
