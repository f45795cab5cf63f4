"""One run of the server, from its start to its exit."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from .desk import Desk
from .host import Host
from .link import Link
from .sessions import Sessions
from .stored import Stored

if TYPE_CHECKING:
    from .peer import Peer


class Process:
    def __init__(self, host: Host, *, strict: bool) -> None:
        self.host = host
        self.exited: str | None = None
        """Why it is no longer running."""
        self.peers: set[Peer] = set()
        self.desk = Desk(host.settings.mode == "local", host.settings.mode == "setup")
        self.stored = Stored(host)
        self.sessions = Sessions(host)
        self.link = Link(host, self.desk, self.stored, self.exit)
        self._queue: list[object] = []
        self.link.connect(strict=strict)

    def exit(self, reason: str) -> None:
        self.exited = self.exited or reason
        self.link.stop()
        for peer in tuple(self.peers):
            peer.drop()
        self.host.changes.notify()

    @asynccontextmanager
    async def turn_at_device(self) -> AsyncIterator[None]:
        """Requests for a signature or a preview queue up."""
        self._queue.append(ticket := object())
        try:
            if self._queue[0] is not ticket:
                await self.host.changes.until(lambda: self._queue[0] is ticket)
            yield
        finally:
            self._queue.remove(ticket)
            self.host.changes.notify()
