"""What a client can do that would hurt on a real bunker, and what to do instead."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ..journal import Entry


class HazardId(StrEnum):
    """The kinds of hazard."""

    OVERLAPPING_REQUESTS = "overlapping_requests"
    ABANDONED_REQUEST = "abandoned_request"
    CREDENTIAL_LEFT_BEHIND = "credential_left_behind"
    FUTURE_TOTP_STEP = "future_totp_step"
    REUSED_TOTP_STEP = "reused_totp_step"
    OVERSIZED_FRAME = "oversized_frame"
    JUNK_FRAME = "junk_frame"
    RESUBMITTED_AFTER_LOST_ANSWER = "resubmitted_after_lost_answer"
    RETRIED_REFUSAL = "retried_refusal"


_ADVICE = {
    HazardId.OVERLAPPING_REQUESTS: (
        "Let all callers take turns, from the upload to the pong after the answer, and read the "
        "status from GET /, because overlap makes CKBunker drop its device."
    ),
    HazardId.ABANDONED_REQUEST: (
        "Keep the socket open until the bunker has answered, even after a timeout, because a "
        "handler that is cancelled in a USB command makes CKBunker drop its device."
    ),
    HazardId.CREDENTIAL_LEFT_BEHIND: (
        "Preview the PSBT before you send a credential, and take the credential back if the "
        "request fails, because it goes with the next payment, whoever sends that."
    ),
    HazardId.FUTURE_TOTP_STEP: (
        "Send only the current step, because the device believes the step that it is told and "
        "locks the user out until then."
    ),
    HazardId.REUSED_TOTP_STEP: (
        "Wait for the next 30-second step, and share the used steps among all workers, because "
        "each step works once and a replay costs one of the device's 100 refusals."
    ),
    HazardId.OVERSIZED_FRAME: (
        "Check the size first: a frame must stay under 20,000 characters, which is a PSBT of "
        "about 14,900 bytes, and a message within the device's 240 characters."
    ),
    HazardId.JUNK_FRAME: (
        "Send only JSON objects in text frames, because CKBunker never reads that socket again."
    ),
    HazardId.RESUBMITTED_AFTER_LOST_ANSWER: (
        "Report the outcome as unknown and look for the transaction first, because the device "
        "may have signed, and signing again spends the budget twice."
    ),
    HazardId.RETRIED_REFUSAL: (
        "Send a refused request again only when its cause is gone, because the hundredth "
        "refusal shuts the device down."
    ),
}


@dataclass(frozen=True)
class Hazard:
    """Something that a client did which would hurt on a real bunker, had the timing been worse."""

    id: HazardId
    detail: str
    """What happened this time."""
    frames: tuple[Entry, ...]
    """The lines of the journal that show it."""

    @property
    def advice(self) -> str:
        """A sentence on what to do instead."""
        return _ADVICE[self.id]

    def __str__(self) -> str:
        lines = [f"{self.id}: {self.detail}", *map(str, self.frames), self.advice]
        return "\n  ".join(lines)

    def public(self) -> dict[str, Any]:
        """As the control API shows it."""
        return {
            "id": self.id,
            "detail": self.detail,
            "advice": self.advice,
            "frames": [entry._asdict() for entry in self.frames],
        }
