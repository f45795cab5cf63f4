"""The link under the commands: 64-byte packets, and the cipher.

A packet's first byte holds how many of the other 63 count, and two flags. A message is the bytes
of its packets up to the one flagged as last. Nothing numbers a packet or names its sender, and the
cipher is one key stream in each direction. So when two callers interleave, each garbles what the
other sends and reads, and the device can only answer that it did not understand.
"""

from hashlib import sha256
from random import Random

from ..bitcoin.curve import agree_on_point
from ..firmware.usb_profiles import FramingProblem

PACKET_SIZE = 64
MAX_MESSAGE = 2060
COMMAND_SIZE = 4

_PAYLOAD_SIZE = PACKET_SIZE - 1
_LAST = 0x80
_ENCRYPTED = 0x40
_COUNT = 0x3F


class FramingError(Exception):
    """What arrived is not a command."""

    def __init__(self, problem: FramingProblem) -> None:
        super().__init__(problem.name)
        self.problem = problem


class Link:
    """Turns packets into plain messages, and answers into packets."""

    def __init__(self) -> None:
        self.session_key = b""
        self.encrypted = False
        """Whether the latest message came encrypted. Its answer goes back the same way."""
        self.final = False
        """Version 2 of the encryption: no plain text and no new session until a power cycle."""
        self._message = bytearray()

    def take(self, packet: bytes) -> bytes | None:
        """The message that this packet completes, or None. Empty if the host asks to start over.

        Raises FramingError, and then forgets the packets so far.
        """
        try:
            return self._take(packet)
        except FramingError:
            self._message.clear()
            raise

    def _take(self, packet: bytes) -> bytes | None:
        if len(packet) != PACKET_SIZE:
            raise FramingError(_size_problem(packet))
        header = packet[0]
        if not header & _COUNT:
            self._message.clear()
            return b""
        self._message += packet[1 : 1 + (header & _COUNT)]
        if len(self._message) > MAX_MESSAGE:
            raise FramingError(FramingProblem.LONG_MESSAGE)
        if not header & _LAST:
            return None
        message = bytes(self._message)
        self._message.clear()
        if len(message) < COMMAND_SIZE:
            raise FramingError(FramingProblem.SHORT_MESSAGE)
        if header & _ENCRYPTED:
            return self._decrypted(message)
        if self.final:
            raise FramingError(FramingProblem.NOT_ENCRYPTED)
        self.encrypted = False
        return message

    def _decrypted(self, message: bytes) -> bytes:
        if not self.session_key:
            raise FramingError(FramingProblem.NO_SESSION)
        self.encrypted = True
        return self._inbound.update(message)

    def packets(self, answer: bytes) -> list[bytes]:
        """The packets that carry an answer."""
        flags = _LAST
        if self.encrypted:
            answer = self._outbound.update(answer)
            flags |= _ENCRYPTED
        last_start = (len(answer) - 1) // _PAYLOAD_SIZE * _PAYLOAD_SIZE
        full = bytes([_PAYLOAD_SIZE])
        packets = [
            full + answer[start : start + _PAYLOAD_SIZE]
            for start in range(0, last_start, _PAYLOAD_SIZE)
        ]
        packets.append(packet_of(answer[last_start:], flags))
        return packets

    def start_session(self, version: int, their_point: bytes, random: Random) -> bytes:
        """Agree on a key with the host, and give our public point.

        Raises FramingError, or ValueError for a point that is not on the curve.
        """
        # Imported here, so that fake-coldcard starts as fast as fake-bunker.
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        if version not in (1, 2):
            raise FramingError(FramingProblem.UNKNOWN_ENCRYPTION)
        if self.final:
            raise FramingError(FramingProblem.SESSION_IS_FINAL)
        self.final = version == 2
        our_point, shared_point = agree_on_point(random.randbytes(32), their_point)
        self.session_key = sha256(shared_point).digest()
        cipher = Cipher(algorithms.AES(self.session_key), modes.CTR(bytes(16)))
        self._inbound = cipher.decryptor()
        self._outbound = cipher.encryptor()
        return our_point


def packet_of(payload: bytes, flags: int = 0) -> bytes:
    """One packet with up to 63 bytes."""
    return bytes([flags | len(payload)]) + payload.ljust(_PAYLOAD_SIZE, b"\0")


def _size_problem(packet: bytes) -> FramingProblem:
    if not packet:
        return FramingProblem.EMPTY_PACKET
    if len(packet) < PACKET_SIZE:
        return FramingProblem.SHORT_PACKET
    return FramingProblem.LONG_PACKET
