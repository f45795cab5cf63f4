"""One request, from its frames going out to the pong that ends it. No I/O.

Replies carry no id, but a connection handles frames in order: all that comes before the pong is ours.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import Cause
from ..results import SignStatus
from .frames import Download, Event, Failure, MessageSigned, Pong, Pushed, Refusal, Success
from .status import Status


@dataclass
class Exchange:
    psbt_hash: str | None = None
    users: frozenset[str] = frozenset()
    sent: bool = False
    done: bool = False
    success: Success | None = None
    download: Download | None = None
    message: MessageSigned | None = None
    problem: Refusal | Failure | None = None
    """The last one: a frame that prepares for the request may fail without stopping it."""
    strangers: set[str] = field(default_factory=set)
    """Whose credentials were going to the device as our PSBT arrived. Their request may have signed it."""
    _latest: Status | None = None
    _started: bool = False

    def begin(self, latest: Status | None) -> None:
        self.sent, self._latest = True, latest

    def feed(self, event: Event) -> None:
        match event:
            case Pong():
                self.done = True
            case Success():
                self.success = event
            case Download():
                self.download = event
            case MessageSigned():
                self.message = event
            case Refusal() | Failure():
                self.problem = event
            case Pushed(status) if not self._started:
                self._started = status.busy_signing and status.psbt_hash == self.psbt_hash
                if self._started:
                    self.strangers |= set(status.waiting_users) - self.users
                    if (
                        self._latest and self._latest.busy_signing
                    ):  # our own frames have blanked these since
                        self.strangers |= set(self._latest.waiting_users)
                self._latest = status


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
