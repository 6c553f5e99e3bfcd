"""The rows: each sets up a server, runs workers, and turns their figures into a table."""
