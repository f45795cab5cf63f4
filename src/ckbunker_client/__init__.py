"""A client for CKBunker, the web front end of a Coldcard in HSM mode."""

from .client import BunkerClient, Options
from .credentials import Code, Credential, Hotp, Password, Totp
from .errors import BunkerError, Cause, ConnectError
from .results import MessageResult, PreviewResult, Result, SignResult, SignStatus
from .sync import SyncBunkerClient
from .transport.session import Login
from .verify.psbt import MAX_PSBT_BYTES, PsbtSource, load_psbt
from .wire.status import HsmStatus, Slot, Status

__all__ = [
    "MAX_PSBT_BYTES",
    "BunkerClient",
    "BunkerError",
    "Cause",
    "Code",
    "ConnectError",
    "Credential",
    "Hotp",
    "HsmStatus",
    "Login",
    "MessageResult",
    "Options",
    "Password",
    "PreviewResult",
    "PsbtSource",
    "Result",
    "SignResult",
    "SignStatus",
    "Slot",
    "Status",
    "SyncBunkerClient",
    "Totp",
    "load_psbt",
]
