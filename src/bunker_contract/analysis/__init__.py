"""Answers about a policy that need no device."""
