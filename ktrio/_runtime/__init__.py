"""Informers, waiting, work queues, controllers and leader election, on the public API."""
