"""The state that all connections share: one PSBT, one set of credentials, and the last word from the device."""

import re
from base64 import b64decode
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from coldcard_model.device.users import local_code

from .errors import require

_BLANK_SLOTS = 5


@dataclass
class Slot:
    name: Any
    has_name: bool
    step: Any = 0
    guess: Any = field(default="", repr=False)

    def offer(self, step: Any, guess: Any) -> None:
        self.step = step
        len(guess)  # a guess without a length is an error, after the step has been stored
        self.guess = guess


@dataclass
class Desk:
    force_local_mode: bool
    setup_mode: bool
    connected: bool = False
    serial_number: str | None = None
    xfp: str | None = None
    is_testnet: bool = False
    hsm: dict[str, Any] = field(default_factory=dict)
    """A copy, as old as the last time that the server asked."""
    sl_loaded: bool = False
    tor_enabled: bool | None = False
    psbt: bytes | None = None
    psbt_hash: str | None = None
    psbt_preview: str | None = None
    local_code: str | None = None
    busy_signing: bool = False
    slots: list[Slot] = field(default_factory=list)

    def public(self) -> dict[str, Any]:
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
            "pending_auth": [
                {
                    "name": slot.name,
                    "has_name": slot.has_name,
                    "has_guess": "x" * len(slot.guess),
                    "totp": slot.step,
                }
                for slot in self.slots
            ],
            "xfp": self.xfp,
        }

    def reset_slots(self) -> None:
        self.slots = [
            Slot(name, bool(name)) for name in self.hsm.get("users") or [""] * _BLANK_SLOTS
        ]

    def clear_psbt(self) -> None:
        self.psbt = self.psbt_hash = self.psbt_preview = self.local_code = None

    def load_psbt(self, content: bytes) -> None:
        """The old PSBT is gone even if this one is turned down."""
        self.clear_psbt()
        if content[:10].lower() == b"70736274ff":
            content = bytes.fromhex(re.sub("[^0-9a-fA-F]", "", content.decode("ascii")))
        elif content.startswith(b"cHNidP"):
            content = b64decode(content)
        require(content.startswith(b"psbt\xff"), "File does not have PSBT magic number at start.")
        self.psbt, self.psbt_hash = content, sha256(content).hexdigest()
        self.update_local_code()

    def update_local_code(self) -> None:
        seed = self.hsm.get("next_local_code")
        self.local_code = (
            local_code(bytes.fromhex(self.psbt_hash), seed) if seed and self.psbt_hash else None
        )
