"""Conversations with a real stack: making one, playing one to the fake, and comparing the two."""
