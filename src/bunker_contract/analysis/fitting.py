"""Moved."""

from .summary.fitting import EVERY_FIRMWARE, firmwares_with_hash, loaded_by_each, release_names

__all__ = ["EVERY_FIRMWARE", "firmwares_with_hash", "loaded_by_each", "release_names"]
