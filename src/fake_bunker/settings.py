"""Moved to coldcard/settings.py."""

from .coldcard.settings import *  # noqa: F403
