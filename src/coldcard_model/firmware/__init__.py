"""What differs from one firmware release to another, as data."""

from .profile import Firmware
from .releases import DEFAULT_FIRMWARE, FIRMWARES, firmware_named

__all__ = ["DEFAULT_FIRMWARE", "FIRMWARES", "Firmware", "firmware_named"]
