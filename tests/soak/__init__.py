"""Informers under random writes and faults, on the real server: `python -m tests.soak`."""
