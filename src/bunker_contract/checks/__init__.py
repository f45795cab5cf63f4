"""The contract: each check written once, with its id, what it needs and what it costs."""
