"""Moved to coldcard/delays.py."""

from .coldcard.delays import *  # noqa: F403
