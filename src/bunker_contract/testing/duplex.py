"""A TCP connection without a socket: two asyncio transports back to back."""

import asyncio
from collections import deque
from typing import Any

_HIGH_WATER = 1 << 16


def join(one: asyncio.Protocol, other: asyncio.Protocol) -> None:
    """Connect two protocols, so that each receives what the other writes."""
    ends = _End(one), _End(other)
    ends[0].peer, ends[1].peer = ends[1], ends[0]
    one.connection_made(ends[0])
    other.connection_made(ends[1])


class _End(asyncio.Transport):
    peer: "_End"

    def __init__(self, protocol: asyncio.Protocol) -> None:
        super().__init__()
        self._protocol, self._loop = protocol, asyncio.get_running_loop()
        self._inbox: deque[bytes] = deque()
        self._inbox_size = 0
        self._closing = self._reading_paused = self._writing_paused = self._scheduled = False

    def write(self, data: "bytes | bytearray | memoryview[Any]") -> None:
        peer = self.peer
        if self._closing or peer._closing:
            return
        peer._inbox.append(bytes(data))
        peer._inbox_size += len(data)
        peer._schedule()
        if peer._inbox_size > _HIGH_WATER and not self._writing_paused:
            self._writing_paused = True
            self._protocol.pause_writing()

    def close(self) -> None:
        """What was written still arrives."""
        if not self._closing:
            self._closing = True
            self._loop.call_soon(self._protocol.connection_lost, None)
            self.peer._schedule()

    abort = close

    def is_closing(self) -> bool:
        return self._closing

    def pause_reading(self) -> None:
        self._reading_paused = True

    def resume_reading(self) -> None:
        self._reading_paused = False
        self._schedule()

    def get_write_buffer_size(self) -> int:
        return self.peer._inbox_size

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._deliver)

    def _deliver(self) -> None:
        self._scheduled = False
        if self._closing or self._reading_paused:
            return
        if self._inbox:
            data, self._inbox_size = b"".join(self._inbox), 0
            self._inbox.clear()
            self._protocol.data_received(data)
            if self.peer._writing_paused and not self.peer._closing:
                self.peer._writing_paused = False
                self.peer._protocol.resume_writing()
            if self.peer._closing:
                self._schedule()
        elif self.peer._closing:
            self.close()
