"""`scripts/benchmark [PART...]`; by default every part. See docs/performance.md."""
