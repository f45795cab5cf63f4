"""The model's Coldcard as a thing to test with: its settings, events, delays and USB socket."""

from .fake import TOTP_SECONDS, FakeColdcard

__all__ = ["TOTP_SECONDS", "FakeColdcard"]
