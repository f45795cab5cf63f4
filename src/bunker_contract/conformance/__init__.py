"""Putting any client through scenarios on fresh fakes, and judging what it did."""
