"""The Coldcard's USB protocol, without I/O: packets in, packets out."""

from .framing import PACKET_SIZE
from .port import Answer, UsbPort
from .state import Request, Timer

__all__ = ["PACKET_SIZE", "Answer", "Request", "Timer", "UsbPort"]
