"""What the USB port remembers from one command to the next, until the power goes."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from ..device.coldcard import Coldcard
from ..device.prompt import Prompt, Subject
from ..errors import Busy, Problem
from .files import Files
from .framing import Link


class Timer(NamedTuple):
    """Something that the device does a while after an answer, such as shutting down."""

    seconds: float
    run: Callable[[], None]


@dataclass
class Request:
    """A signature or preview that the host has asked for, and not yet collected."""

    subject: Subject
    size: int
    """Of the PSBT or the message."""
    start: Callable[[], Prompt[Any]]
    prompt: Prompt[Any] | None = None
    """None until the device gets to it."""

    @property
    def signed_a_psbt(self) -> bool:
        """False for a preview, a message, a refusal and an error."""
        return self.prompt is not None and self.prompt.signed and self.prompt.sats is not None


class PortState:
    """The first argument of every command."""

    def __init__(self, device: Coldcard, random: Random) -> None:
        self.device = device
        self.firmware = device.firmware
        self.random = random
        self.link = Link()
        self.files = Files(device.firmware)
        self.request: Request | None = None
        self.timer: Timer | None = None
        self.digits = ""
        """Typed towards a local confirmation code."""

    @property
    def unstarted_request(self) -> Request | None:
        """The request that the device has accepted and not yet looked at."""
        if self.request and self.request.prompt is None:
            return self.request
        return None

    def require(self, condition: object, problem: Problem, **fields: Any) -> None:
        """Raise the firmware's error unless the condition holds."""
        if not condition:
            raise self.firmware.error(problem, **fields)

    def require_idle(self, but: Subject | None = None) -> None:
        """Raise Busy if a request waits. An answer that nobody collected is thrown away."""
        waiting = self.unstarted_request
        if waiting and waiting.subject != but:
            raise Busy
        self.device.require_idle(but)
        if self.request and self.request.subject != but:
            self.request = None
