"""Moved."""

from .summary.differences import differences

__all__ = ["differences"]
