"""What a Coldcard answers: plain calls, on an injected clock and random source."""

from .errors import Busy, DeviceError, NotModelled, PolicyError, Problem, Refused
from .firmware import DEFAULT_FIRMWARE, FIRMWARES, Firmware, firmware_named

__all__ = [
    "DEFAULT_FIRMWARE",
    "FIRMWARES",
    "Busy",
    "DeviceError",
    "Firmware",
    "NotModelled",
    "PolicyError",
    "Problem",
    "Refused",
    "firmware_named",
]
