"""Reading the running policy, and the firmwares that fit it, out of a status."""
