"""Moved."""

from .summary.reader import UNKNOWN_BOOT_CODE, read_status

__all__ = ["UNKNOWN_BOOT_CODE", "read_status"]
