"""What the bunker's and the device's complaints mean, on every firmware.

A request passes three points: the policy approves it, which spends budget; the device signs it;
the signature leaves the device. Each complaint belongs before or after each of them.
"""

import re
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from ..causes import Cause
from ..results import SignStatus
from .frames import Failure, Refusal


class Diagnosis(NamedTuple):
    """Why a request gave no signature, and how far it got."""

    status: SignStatus
    cause: Cause
    reason: str
    may_have_signed: bool
    approved: bool
    """It is certain that the device approved it, and so took the credentials and spent budget."""


class _Stage(Enum):
    """Where a request ended."""

    REFUSED = auto()
    BEFORE_APPROVAL = auto()
    APPROVED = auto()
    SIGNED = auto()
    UNKNOWN = auto()


Meaning = TypeVar("Meaning")

_DEVICE = "Coldcard Error: "
# CKBunker lets the USB library's own errors through only from an upload or a download.
_TRANSFER_ERROR = r"\[Errno|(read|write) error|not open"

# Each table gives the start of a text, as a regular expression. The first that matches decides.

_REFUSALS = {
    "User '": Cause.AUTH,
    r"Rejected: has \d+ warning": Cause.WARNINGS,
    "Could not log": Cause.NO_AUDIT_LOG,
}

_DEVICE_ERRORS = {
    # Outside HSM mode
    "Refused to import new wallet": (Cause.PERSON, _Stage.REFUSED),
    "Spending Policy violation": (Cause.POLICY, _Stage.REFUSED),
    "2FA Failed": (Cause.AUTH, _Stage.REFUSED),
    # The device derives keys only once it may sign
    r"Output#\d+: Deception": (Cause.CHANGE_FRAUD, _Stage.APPROVED),
    "Signing failed late": (Cause.BAD_PSBT, _Stage.APPROVED),
    "Transaction modified": (Cause.SLOT_TAKEN, _Stage.APPROVED),
    "PSBT output failed": (Cause.CANNOT_FINALIZE, _Stage.SIGNED),
    "not allowed|bad offset": (Cause.LOST_RESULT, _Stage.SIGNED),
    # Its review of the PSBT
    "None of the keys|My XFP not|XPUBs in PSBT": (Cause.OTHER_WALLET, _Stage.BEFORE_APPROVAL),
    "Unknown multisig|MS enroll not allowed": (Cause.OTHER_WALLET, _Stage.BEFORE_APPROVAL),
    r"Output#\d": (Cause.CHANGE_FRAUD, _Stage.BEFORE_APPROVAL),
    "Network fee bigger|Outputs worth more": (Cause.BAD_FEE, _Stage.BEFORE_APPROVAL),
    "Transaction is too complex": (Cause.TOO_BIG, _Stage.BEFORE_APPROVAL),
    "PSBT parse failed|Invalid PSBT|Duplicate |i0: ": (Cause.BAD_PSBT, _Stage.BEFORE_APPROVAL),
    r"Input ?#\d|Legacy input|Missing |Need witness": (Cause.BAD_PSBT, _Stage.BEFORE_APPROVAL),
    "PSBT .* key path information|Install EDGE": (Cause.BAD_PSBT, _Stage.BEFORE_APPROVAL),
    "Unhandled script|Transaction looks completely": (Cause.BAD_PSBT, _Stage.BEFORE_APPROVAL),
    "(Only |Unsupported |Can only do |POR not )?(?i:sighash)": (
        Cause.BAD_PSBT,
        _Stage.BEFORE_APPROVAL,
    ),
    # Its USB commands
    "(badlen|psbt)$": (Cause.BAD_PSBT, _Stage.BEFORE_APPROVAL),
    "toomany$": (Cause.BAD_REQUEST, _Stage.BEFORE_APPROVAL),
    "(Checksum|offset|PSBT checksum mismatch)$": (Cause.SLOT_TAKEN, _Stage.BEFORE_APPROVAL),
    "HSM commands disabled|Not allowed in HSM": (Cause.BUNKER_ERROR, _Stage.BEFORE_APPROVAL),
    "Spending policy in effect": (Cause.BUNKER_ERROR, _Stage.BEFORE_APPROVAL),
    "No active request|Confused|Out of RAM": (Cause.BUNKER_ERROR, _Stage.UNKNOWN),
}

_BUNKER_ERRORS = {
    # CKBunker misspells a name on the way to saying that the person refused.
    "name 'HTMLErroMsg'|Refused by local user": (Cause.PERSON, _Stage.REFUSED),
    "Coldcard refused request based on policy": (Cause.POLICY, _Stage.REFUSED),
    "hash mismatch|AssertionError$": (Cause.SLOT_TAKEN, _Stage.BEFORE_APPROVAL),
    ".*buffer API required": (Cause.SLOT_TAKEN, _Stage.BEFORE_APPROVAL),
    # Someone else's code with step 0
    "name 'time' is not defined": (Cause.FOREIGN_CREDENTIALS, _Stage.BEFORE_APPROVAL),
    ".*handling another request": (Cause.BUSY, _Stage.BEFORE_APPROVAL),
    # The device is gone, or two commands have read each other's answers
    ".*attribute '(upload_file|hash_password)'": (Cause.DEVICE_MISSING, _Stage.BEFORE_APPROVAL),
    "Checksum wrong during file upload": (Cause.DEVICE_MISSING, _Stage.BEFORE_APPROVAL),
    ".*attribute 'download_file'": (Cause.DEVICE_MISSING, _Stage.SIGNED),
    "Checksum wrong during file download": (Cause.DEVICE_MISSING, _Stage.SIGNED),
    f"MissingColdcard|{_TRANSFER_ERROR}": (Cause.DEVICE_MISSING, _Stage.UNKNOWN),
    "Unknown response signature|Framing Error": (Cause.DEVICE_MISSING, _Stage.UNKNOWN),
    "timeout reading USB|Response too long": (Cause.DEVICE_MISSING, _Stage.UNKNOWN),
    # Its request to the block explorer raised, so it sends no transaction
    r"\w*ConnectionPool\(|\(.Connection (aborted|broken)": (Cause.BROADCAST_LOST, _Stage.SIGNED),
    "Missing dependencies for SOCKS|dude, your privacy": (Cause.BROADCAST_LOST, _Stage.SIGNED),
}

_CLEARER_WORDS = {
    "name 'HTMLErroMsg' is not defined": "refused at the keypad",
    "AssertionError": "another upload replaced ours while it waited for the device",
}


def diagnose(problem: Refusal | Failure | None, bad_input: Cause) -> Diagnosis:
    """Read the complaint, or its absence. `bad_input` is the cause for an unknown device error."""
    if problem is None:
        reason = "the bunker finished without sending the result"
        return _diagnosis(Cause.LOST_RESULT, _Stage.UNKNOWN, reason)
    if isinstance(problem, Refusal):
        cause = _look_up(_REFUSALS, problem.reason) or Cause.POLICY
        return _diagnosis(cause, _Stage.REFUSED, problem.reason)

    text = problem.text
    if text.startswith(_DEVICE):
        meaning = _look_up(_DEVICE_ERRORS, text.removeprefix(_DEVICE)) or _other_error(bad_input)
    elif problem.before_download and re.match(_TRANSFER_ERROR, text):
        meaning = (Cause.DEVICE_MISSING, _Stage.BEFORE_APPROVAL)
    else:
        meaning = _look_up(_BUNKER_ERRORS, text) or (Cause.BUNKER_ERROR, _Stage.UNKNOWN)
    return _diagnosis(*meaning, _CLEARER_WORDS.get(text, text))


def _other_error(bad_input: Cause) -> tuple[Cause, _Stage]:
    """A message has many complaints, all before approval. A PSBT's unknown one may come later."""
    if bad_input is Cause.BAD_MESSAGE:
        return bad_input, _Stage.BEFORE_APPROVAL
    return bad_input, _Stage.UNKNOWN


def _look_up(table: dict[str, Meaning], text: str) -> Meaning | None:
    for start, meaning in table.items():
        if re.match(start, text):
            return meaning
    return None


def _diagnosis(cause: Cause, stage: _Stage, reason: str) -> Diagnosis:
    status = SignStatus.FAILED
    if stage is _Stage.REFUSED:
        status = SignStatus.REJECTED
    may_have_signed = stage in (_Stage.SIGNED, _Stage.UNKNOWN)
    approved = stage in (_Stage.APPROVED, _Stage.SIGNED)
    return Diagnosis(status, cause, reason, may_have_signed, approved)
