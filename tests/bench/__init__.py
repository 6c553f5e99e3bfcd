"""The benchmark: `python -m tests.bench`. docs/performance.md gives the method."""
