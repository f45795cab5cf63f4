"""Trying a policy on a file of past payments."""
