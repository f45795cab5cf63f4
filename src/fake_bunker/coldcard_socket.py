"""Moved to coldcard/usb_socket.py."""

from .coldcard.usb_socket import *  # noqa: F403
