"""A client for CKBunker, the web front end of a Coldcard in HSM mode."""

from .causes import Cause
from .client import BunkerClient
from .clock import Clock, RealClock
from .credentials import Code, Credential, Hotp, Password, Totp
from .errors import BunkerError, ConnectError
from .options import Options
from .results import MessageResult, PreviewResult, Result, SignResult, SignStatus
from .sharing.memory import MemoryTurns
from .sharing.steps import MAX_SKEW_SECONDS
from .sync import SyncBunkerClient
from .transport.route import Route
from .transport.session import Login
from .transport.taps import Traffic
from .verify import MAX_PSBT_BYTES, PsbtSource, load_psbt, require_fit
from .wire.status import HsmStatus, Slot, Status

__all__ = [
    "MAX_PSBT_BYTES",
    "MAX_SKEW_SECONDS",
    "BunkerClient",
    "BunkerError",
    "Cause",
    "Clock",
    "Code",
    "ConnectError",
    "Credential",
    "Hotp",
    "HsmStatus",
    "Login",
    "MemoryTurns",
    "MessageResult",
    "Options",
    "Password",
    "PreviewResult",
    "PsbtSource",
    "RealClock",
    "Result",
    "Route",
    "SignResult",
    "SignStatus",
    "Slot",
    "Status",
    "SyncBunkerClient",
    "Totp",
    "Traffic",
    "load_psbt",
    "require_fit",
]
