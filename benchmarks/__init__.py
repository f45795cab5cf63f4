"""`scripts/benchmark [targets] [features] [commands] [memory]`; by default all four. See docs/performance.md."""
