"""What a passed check gives its test: the frames and counters behind the verdict.

The check judges the policy, within the guards. The test can then state the protocol: what was
sent, and what came back.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ckbunker_client import Result, Status

from ..engine.ledger import Entry

Frame = dict[str, Any]

HIDDEN = "(hidden)"
"""Stands for a code or a password."""

_SIGNING_ACTIONS = ("submit_psbt", "sign_message")


@dataclass(frozen=True)
class Conversation:
    """The frames of one write, and all that answered them but the status pushes."""

    sent: list[Frame]
    replies: list[Frame] = field(repr=False)

    @classmethod
    def overheard(cls, sent: Sequence[str], received: Sequence[bytes]) -> "Conversation":
        """From the raw frames, which may hold a credential."""
        __tracebackhide__ = True
        replies = [json.loads(frame) for frame in received]
        return cls(
            [_without_secret(json.loads(frame)) for frame in sent],
            [reply for reply in replies if "update_status" not in reply.get("vue_app_cb", ())],
        )

    @property
    def actions(self) -> list[str]:
        """In order, without the frames that only blank a credential slot."""
        return [frame["action"] for frame in self._requests()]

    @property
    def asks_for_signature(self) -> bool:
        """False for a preview."""
        return any(action in _SIGNING_ACTIONS for action in self.actions)

    def arguments(self, action: str) -> list[list[Any]]:
        """Those of each frame with this action."""
        return [frame["args"] for frame in self._requests() if frame["action"] == action]

    def _requests(self) -> list[Frame]:
        return [frame for frame in self.sent if "action" in frame and not _is_blanking(frame)]


@dataclass(frozen=True)
class Request:
    """One request for a signature: on the wire, and in the run's ledger."""

    wire: Conversation
    entry: Entry[Result]
    preview: Conversation | None
    """The one that went just before it, if any did."""


@dataclass(frozen=True)
class Evidence:
    """What `check()` returns."""

    status: Status
    """As the run first read it."""
    conversations: list[Conversation]
    """Those that this check caused."""
    request: Request | None
    """The one that this check rests on. An earlier check may have paid for it."""
    requests: list[Request]
    """Those that the checks of this run have rested on so far."""


def _is_blanking(frame: Frame) -> bool:
    return frame["action"] == "auth_offer_guess" and not frame["args"][2]


def _without_secret(frame: Frame) -> Frame:
    if frame.get("action") == "auth_offer_guess" and frame["args"][2]:
        frame["args"][2] = HIDDEN
    return frame
