"""Answers about a running bunker, from the status that it has stored."""
