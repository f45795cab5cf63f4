"""Comparing two policies by what they let happen."""

from .changes import Change, PolicyDiff, diff_policies
from .examples import Request, Series

__all__ = ["Change", "PolicyDiff", "Request", "Series", "diff_policies"]
