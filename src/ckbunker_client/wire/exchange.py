"""One request, from its frames going out to the pong that ends it. No I/O.

Replies carry no id, but a connection handles frames in order: all that comes before the pong is ours.
"""

from dataclasses import dataclass, field

from .diagnosis import diagnose as diagnose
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
