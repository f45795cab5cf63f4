"""Moved."""

from .live.tick_wrap import tick_wrap

__all__ = ["tick_wrap"]
