"""A client for CKBunker, the web front end of a Coldcard in HSM mode."""

from .causes import Cause
from .client import BunkerClient
from .clock import Clock, RealClock
from .credentials import TOTP_SECONDS, Code, Credential, Hotp, Password, Totp
from .errors import BunkerError, ConnectError
from .options import Options
from .results import MessageResult, PreviewResult, Result, SignResult, SignStatus
from .sharing.memory import MemoryTurns
from .sharing.steps import MAX_SKEW_SECONDS
from .sync import LoopThread, SyncBunkerClient
from .transport.route import Route, network_route
from .transport.session import Login
from .transport.taps import Traffic
from .verify import (
    MAX_PSBT_BYTES,
    Psbt,
    PsbtSource,
    final_transaction,
    load_psbt,
    read_for_upload,
    read_psbt,
    require_fit,
    signed_message,
    signed_psbt,
)
from .wire.frames import PING, Page, parse_page
from .wire.status import HsmStatus, Slot, Status

__all__ = [
    "MAX_PSBT_BYTES",
    "MAX_SKEW_SECONDS",
    "PING",
    "TOTP_SECONDS",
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
    "LoopThread",
    "MemoryTurns",
    "MessageResult",
    "Options",
    "Page",
    "Password",
    "PreviewResult",
    "Psbt",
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
    "final_transaction",
    "load_psbt",
    "network_route",
    "parse_page",
    "read_for_upload",
    "read_psbt",
    "require_fit",
    "signed_message",
    "signed_psbt",
]
