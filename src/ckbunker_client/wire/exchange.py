"""One request, from its frames going out to the pong that ends it. No I/O.

Replies carry no id. But a connection handles its frames in order, so we end each request with a
ping, and all that comes before the pong is the answer.
"""

from dataclasses import dataclass, field

from .frames import Download, Event, Failure, MessageSigned, Pong, Pushed, Refusal, Success
from .status import Status

QUICK_ANSWER_SECONDS = 0.2
"""CKBunker lets 250 ms pass before it first asks the device whether it has signed."""


@dataclass
class Exchange:
    """What to send, and what has come back so far."""

    frames: list[str] = field(default_factory=list, repr=False)
    """They may hold credentials, so they are passed around only inside an exchange."""
    psbt_hash: str | None = None
    """Of the PSBT that the frames upload."""
    users: frozenset[str] = frozenset()
    """Whose credentials the frames hand over."""
    sent: bool = False
    done: bool = False
    success: Success | None = None
    download: Download | None = None
    message: MessageSigned | None = None
    problem: Refusal | Failure | None = None
    """The last one: a frame that prepares for the request may fail without stopping it."""
    strangers: set[str] = field(default_factory=set)
    """Others whose credentials were going to the device as our PSBT arrived, and may sign it."""
    _latest: Status | None = field(default=None, repr=False)
    _signing: bool = False

    def begin(self, latest: Status | None) -> None:
        """Note that frames are leaving. `latest` is the last status pushed before them."""
        self.sent = True
        self.done = False
        self._latest = latest

    def feed(self, event: Event) -> None:
        """Take in one frame from the bunker."""
        match event:
            case Pong():
                self.done = True
            case Pushed(status):
                self._look_for_strangers(status)
            case Success():
                self.success = event
            case Download():
                self.download = event
            case MessageSigned():
                self.message = event
            case Refusal() | Failure():
                self.problem = event

    def answered_in(self, seconds: float) -> None:
        """Note how long after the write the answer was complete."""
        if isinstance(self.problem, Failure) and seconds < QUICK_ANSWER_SECONDS:
            self.problem = Failure(self.problem.text, before_download=True)

    def _look_for_strangers(self, status: Status) -> None:
        """The first push that shows our PSBT being signed shows whose credentials go with it."""
        if self._signing:
            return
        self._signing = status.busy_signing and status.psbt_hash == self.psbt_hash
        if self._signing:
            self.strangers |= set(status.waiting_users) - self.users
            # A request that was running already had its slots blanked by our own frames.
            if self._latest and self._latest.busy_signing:
                self.strangers |= set(self._latest.waiting_users)
        self._latest = status
