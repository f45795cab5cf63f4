"""What the bunker's and the device's complaints mean."""

from typing import NamedTuple

from ..causes import Cause
from ..results import SignStatus
from .frames import Failure, Refusal


class Diagnosis(NamedTuple):
    status: SignStatus
    cause: Cause
    reason: str
    may_have_signed: bool


_REFUSALS = {
    "User '": Cause.AUTH,
    "Rejected: has ": Cause.WARNINGS,
    "Could not log": Cause.NO_AUDIT_LOG,
}

# The first that occurs in the text decides.
_FAILURES = (
    (SignStatus.REJECTED, Cause.PERSON, False, ("HTMLErroMsg", "Refused by local user")),
    (SignStatus.REJECTED, Cause.POLICY, False, ("Coldcard refused request based on policy",)),
    (SignStatus.FAILED, Cause.SLOT_TAKEN, False, ("hash mismatch", "buffer API required")),
    (SignStatus.FAILED, Cause.FOREIGN_CREDENTIALS, False, ("name 'time' is not defined",)),
    (
        SignStatus.FAILED,
        Cause.DEVICE_MISSING,
        False,
        ("attribute 'upload_file'", "attribute 'hash_password'"),
    ),
    (
        SignStatus.FAILED,
        Cause.DEVICE_MISSING,
        True,
        ("MissingColdcard", "attribute 'download_file'"),
    ),
    (SignStatus.FAILED, Cause.BUSY, False, ("handling another request",)),
    (SignStatus.FAILED, Cause.CANNOT_FINALIZE, True, ("Coldcard Error: PSBT output failed",)),
    (
        SignStatus.FAILED,
        Cause.OTHER_WALLET,
        False,
        ("None of the keys", "Unknown multisig", "My XFP not", "XPUBs in"),
    ),
    (SignStatus.FAILED, Cause.CHANGE_FRAUD, False, ("Coldcard Error: Output#",)),
    (SignStatus.FAILED, Cause.BAD_FEE, False, ("Network fee bigger", "Outputs worth more")),
    (
        SignStatus.FAILED,
        Cause.BUNKER_ERROR,
        True,
        ("HSM commands disabled", "No active request", "Error: Confused"),
    ),
)


def diagnose(problem: Refusal | Failure | None, bad_input: Cause) -> Diagnosis:
    """`bad_input` is the cause for any other complaint of the device."""
    if problem is None:
        return Diagnosis(
            SignStatus.FAILED,
            Cause.LOST_RESULT,
            "the bunker finished without sending the result",
            True,
        )
    if isinstance(problem, Refusal):
        cause = next(
            (cause for start, cause in _REFUSALS.items() if problem.reason.startswith(start)),
            Cause.POLICY,
        )
        return Diagnosis(SignStatus.REJECTED, cause, problem.reason, False)
    text = problem.text
    for status, cause, may_have_signed, marks in _FAILURES:
        if any(mark in text for mark in marks):
            return Diagnosis(
                status,
                cause,
                "refused at the keypad" if cause is Cause.PERSON else text,
                may_have_signed,
            )
    if text == "AssertionError":
        reason = "another upload replaced ours while it waited for the device"
        return Diagnosis(SignStatus.FAILED, Cause.SLOT_TAKEN, reason, False)
    if text.startswith("Coldcard Error: "):
        return Diagnosis(SignStatus.FAILED, bad_input, text, False)
    # An unknown error may come after the signature: a broadcast that crashes does.
    cause = Cause.DEVICE_MISSING if text.startswith("[Errno") else Cause.BUNKER_ERROR
    return Diagnosis(SignStatus.FAILED, cause, text, True)
