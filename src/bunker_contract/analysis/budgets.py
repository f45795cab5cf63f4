"""Moved."""

from .live.budgets import budget_status

__all__ = ["budget_status"]
