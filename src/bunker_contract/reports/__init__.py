"""Results for people, CI servers and monitors."""
