"""Policies away from any device: reading a summary back, comparing two, and finding traps in one."""
