"""CKBunker's bugs, which are part of the contract. PROTOCOL.md says what each means to a client."""

from typing import NoReturn

from .errors import ActionError

FRAME_LIMIT = 20_000
"""A frame this long, or one that is not JSON, leaves the socket open and deaf."""

LONGEST_MESSAGE_REQUEST = 2044
"""Text and path together. More trips an assertion that is taken for a lost device."""


def step_zero_crashes() -> NoReturn:
    """Six digits with step 0 should use the server's clock, but its module was never imported."""
    raise ActionError("name 'time' is not defined")


def local_refusal_crashes() -> NoReturn:
    """A refusal with no reason in the status should say so, but a name is misspelt."""
    raise ActionError("name 'HTMLErroMsg' is not defined")


def absent_device_crashes(method: str) -> NoReturn:
    """Transfers and password hashing use the device without checking that there is one."""
    raise ActionError(f"'NoneType' object has no attribute '{method}'")


def unnoticed_unplug_crashes() -> NoReturn:
    """A transfer bypasses the code that notices a lost device, so the status stays as it was."""
    raise ActionError("[Errno 111] Connection refused")


def crossed_transfer_crashes() -> NoReturn:
    """A transfer that reads part of another command's answer decrypts it to noise."""
    raise ActionError("Unknown response signature: 'q7'")


def empty_slot_crashes() -> NoReturn:
    """Nothing checks that a PSBT was uploaded before it is hashed."""
    raise ActionError("object supporting the buffer API required")


def empty_slot_crashes_credential() -> NoReturn:
    """Nor is that checked before a credential is tied to its hash."""
    raise ActionError("argument should be bytes, buffer or ASCII string, not 'NoneType'")


def empty_slot_crashes_download() -> NoReturn:
    """The signed file is named after the PSBT that is in the slot by then."""
    raise ActionError("'NoneType' object is not subscriptable")


def slot_changed_while_queued() -> NoReturn:
    """A request that waited for the device compares its PSBT with the slot as it is now."""
    raise ActionError("AssertionError")
