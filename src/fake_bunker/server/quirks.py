"""CKBunker's bugs, which are part of the contract. PROTOCOL.md says what each means for a client."""

from typing import NoReturn

from .errors import Complaint

FRAME_LIMIT = 20_000
"""A frame this long, or one that is not JSON, ends the reader but not the socket: it stays open and deaf."""

LONGEST_USB_MESSAGE = 2060
"""A longer request trips an assertion that is taken for a lost device."""


def step_zero_crashes() -> NoReturn:
    """Six digits with step 0 should use the server's clock, but the module was never imported."""
    raise Complaint("name 'time' is not defined")


def local_refusal_crashes() -> NoReturn:
    """A refusal that leaves no reason in the status should say so, but the exception's name is misspelt."""
    raise Complaint("name 'HTMLErroMsg' is not defined")


def absent_device_crashes(method: str) -> NoReturn:
    """Uploads and password hashing use the device without checking that there is one."""
    raise Complaint(f"'NoneType' object has no attribute '{method}'")


def unnoticed_unplug_crashes() -> NoReturn:
    """An upload bypasses the code that notices a lost device, so the raw error shows and the status stays."""
    raise Complaint("[Errno 111] Connection refused")


def slot_changed_while_queued() -> NoReturn:
    """A request that waited for the device compares its PSBT with the slot as it is now."""
    raise Complaint("AssertionError")
