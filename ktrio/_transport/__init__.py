"""HTTP, TLS, credentials and retries. Errors of httpx and of sockets stop here."""
