"""A Kubernetes client for Trio, with watches that never silently lose a change."""
