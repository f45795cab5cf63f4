"""A Coldcard in HSM mode, as plain calls: no I/O, with the clock and the randomness passed in."""
