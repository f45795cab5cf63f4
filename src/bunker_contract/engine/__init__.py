"""Running checks against a bunker, within the guards."""
