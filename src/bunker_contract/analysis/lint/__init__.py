"""Finding the traps in a policy."""
