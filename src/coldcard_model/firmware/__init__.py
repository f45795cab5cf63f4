"""What differs from one firmware release to another, as data."""

from .profile import Firmware
from .releases import DEFAULT_FIRMWARE, FIRMWARES, RELEASES_BETWEEN, firmware_named

__all__ = ["DEFAULT_FIRMWARE", "FIRMWARES", "RELEASES_BETWEEN", "Firmware", "firmware_named"]
