"""One run of the server, from its start to its exit."""

from typing import Protocol

from .environment import Environment
from .link import UsbLink
from .observers.credential_watch import CredentialWatch
from .poller import Poller
from .saved_settings import SavedSettings
from .sessions import Sessions
from .status import BunkerStatus


class OpenSocket(Protocol):
    """What the server does to sockets other than the one that it is serving."""

    async def log_out(self) -> None:
        """Send the client to the logout page, and break the connection."""

    def drop(self) -> None:
        """Break the connection."""


class BunkerProcess:
    """A started server. With `strict` it exits at any error of the device, as the real one does."""

    def __init__(self, environment: Environment, *, strict: bool) -> None:
        mode = environment.settings.mode
        self.environment = environment
        self.exited: str | None = None
        """Why it is no longer running."""
        self.sockets: set[OpenSocket] = set()
        self.status = BunkerStatus(force_local_mode=mode == "local", setup_mode=mode == "setup")
        self.saved = SavedSettings(environment)
        self.sessions = Sessions(environment)
        self.credentials = CredentialWatch(environment.coldcard, environment.hazards, self.status)
        self.link = UsbLink(environment, self.status, self.saved)
        self.poller = Poller(environment, self.status, self.saved, self.link, self.exit)
        self.status.reset_slots()
        self.poller.connect(strict=strict)

    def exit(self, reason: str) -> None:
        """Stop for good, and break every connection."""
        self.exited = self.exited or reason
        self.link.stopped = True
        for socket in tuple(self.sockets):
            socket.drop()
        self.environment.changes.notify()
