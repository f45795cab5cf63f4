"""A FakeColdcard on a Unix datagram socket, where clients look for Coinkite's simulator.

Like the simulator it has one thread: it answers whoever sent the latest packet, and answers
nobody while it works. Unplugging it, or cutting its power, closes the socket and leaves the file,
so that a CKBunker sees a dead simulator and does not go looking for a real device.
"""

import errno
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import SystemRandom
from select import select
from threading import Event, RLock, Thread
from typing import Any

from coldcard_model import PACKET_SIZE, Answer, Request, Timer, UsbPort

from . import delays
from .fake import FakeColdcard

_COMMAND_SECONDS = {
    b"hsts": delays.STATUS,
    b"user": delays.CREDENTIAL,
    b"upld": delays.UPLOAD_BLOCK,
    b"dwld": delays.DOWNLOAD_BLOCK,
    b"stxn": delays.REQUEST,
    b"smsg": delays.REQUEST,
    b"mitm": delays.AUTHENTICITY_CHECK,
}
_SEND_TRIES = 100
_SEND_PAUSE = 0.01


class SocketError(ValueError):
    """The socket cannot be made at this path."""


@contextmanager
def serve_usb(
    fake: FakeColdcard, path: str | os.PathLike[str], *, latency: bool = False
) -> Iterator[str]:
    """Serve the USB protocol in a thread, and give the socket's path.

    With `latency` the device takes its measured times. The fake's events may be called from any
    thread. A stale socket is replaced; anything else at the path raises SocketError.
    """
    server = _Server(fake, Path(path).absolute(), latency)
    server.follow()
    fake.watchers.append(server.follow)
    try:
        yield str(server.path)
    finally:
        fake.watchers.remove(server.follow)
        server.close()


class _Server:
    """Keeps a connection open exactly while the device is plugged in and has power."""

    def __init__(self, fake: FakeColdcard, path: Path, latency: bool) -> None:
        self.fake = fake
        self.path = path
        self.latency = latency
        self._lock = RLock()
        self._boot: tuple[object, int] | None = None
        self._connection: _Connection | None = None
        self._closed = False

    def follow(self) -> None:
        """Catch up with an event or a reset."""
        with self._lock:
            device = self.fake.device
            reachable = self.fake.plugged and device.powered and not self._closed
            if self._boot != (device, device.boots):
                self._boot = (device, device.boots)
                self._disconnect()
                self._port = UsbPort(device, SystemRandom())
            if not reachable:
                self._disconnect()
            elif self._connection is None:
                self._connection = _Connection(self, self._port)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()
            if self.path.is_socket() and not _is_in_use(self.path):
                self.path.unlink()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


class _Connection:
    """The socket and its thread, from plugging in to unplugging."""

    def __init__(self, server: _Server, port: UsbPort) -> None:
        self._fake = server.fake
        self._latency = server.latency
        self._port = port
        self._socket = _bound(server.path)
        self._waker = _datagram_socket()
        self._waker.connect(str(server.path))
        self._waker.setblocking(False)
        self._closed = Event()
        self._work_at: float | None = None
        self._deaf_caller: Any = None
        self._thread = Thread(target=self._serve, name="fake-coldcard", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):  # a full queue wakes the thread just as well
            self._waker.send(b"")
        self._thread.join()
        self._socket.close()
        self._waker.close()

    def _serve(self) -> None:
        while not self._closed.is_set():
            try:
                self._step()
            except Exception as error:
                self._fake.errors.append(error)

    def _step(self) -> None:
        request = self._port.unstarted_request
        if request and not self._has_time_for_a_packet():
            self._work(request)
            return
        packet, sender = self._socket.recvfrom(PACKET_SIZE)
        if self._closed.is_set():
            return
        with self._fake.lock:
            answer = self._port.receive(packet)
            powered = self._fake.device.powered
        if not powered:
            self._after(Timer(0, self._fake.device.shut_down))
        elif answer:
            self._deliver(answer, sender)

    def _has_time_for_a_packet(self) -> bool:
        """In HSM mode a request waits for the device's next look, and packets get in before it."""
        if not (self._latency and self._fake.device.hsm):
            return False
        now = time.monotonic()
        if self._work_at is None:
            self._work_at = now + -now % delays.HSM_LOOP
        if now >= self._work_at:
            return False
        readable, _, _ = select([self._socket], [], [], self._work_at - now)
        return bool(readable)

    def _work(self, request: Request) -> None:
        self._work_at = None
        self._take(delays.work(request.size))
        with self._fake.lock:
            self._port.work()
        if request.signed_a_psbt:
            self._take(delays.SIGNATURE)

    def _take(self, seconds: float) -> None:
        if self._latency:
            self._closed.wait(seconds)

    def _deliver(self, answer: Answer, sender: Any) -> None:
        if answer.fault:
            self._fake.errors.append(answer.fault)
        self._take(_COMMAND_SECONDS.get(answer.command, delays.OTHER_COMMAND))
        if sender:
            with suppress(OSError):  # the caller has gone, or does not read
                for packet in answer.packets:
                    self._send(packet, sender)
        if answer.timer:
            self._after(answer.timer)

    def _send(self, packet: bytes, receiver: Any) -> None:
        """Wait a second for a caller to make room, but only once for one that never reads."""
        for _ in range(_SEND_TRIES):
            with suppress(BlockingIOError):
                self._socket.sendto(packet, socket.MSG_DONTWAIT, receiver)
                self._deaf_caller = None
                return
            if receiver == self._deaf_caller:
                break
            self._closed.wait(_SEND_PAUSE)
        self._deaf_caller = receiver
        raise TimeoutError

    def _after(self, timer: Timer) -> None:
        """In a thread of its own, because it may close this connection."""

        def run() -> None:
            if not self._closed.wait(timer.seconds):
                with self._fake.event():
                    timer.run()

        Thread(target=run, name="fake-coldcard timer", daemon=True).start()


def _datagram_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)


def _is_in_use(path: Path) -> bool:
    with _datagram_socket() as probe:
        return probe.connect_ex(str(path)) != errno.ECONNREFUSED


def _bound(path: Path) -> socket.socket:
    made = _datagram_socket()
    try:
        if path.is_socket() and not path.is_symlink() and not _is_in_use(path):
            path.unlink()
        made.bind(str(path))
    except OSError as error:
        made.close()
        reason = error.strerror or str(error)
        if error.errno == errno.EADDRINUSE:
            reason = "another program is using it"
            if not path.is_socket():
                reason = "something is there, and it is not a socket"
        raise SocketError(f"cannot serve on {path}: {reason}") from None
    return made
