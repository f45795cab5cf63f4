"""The client and the fake joined for tests, and the pytest plugin."""
