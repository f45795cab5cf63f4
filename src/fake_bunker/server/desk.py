"""TRANSITIONAL."""

from .status import CredentialSlot as Slot

__all__ = ["Slot"]
