"""Sharing one bunker: the turn, used TOTP steps, and credentials in flight."""
