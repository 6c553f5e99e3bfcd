"""An HTTP server for ASGI applications, and what ktrio's own applications share."""

from ktrio._serve._asgi import Receive, Refusal, Request, Response, Scope, Send, answer
from ktrio._serve._certificate import Certificate, server_context
from ktrio._serve._serve import run_server, serve

__all__ = [
    "Certificate",
    "Receive",
    "Refusal",
    "Request",
    "Response",
    "Scope",
    "Send",
    "answer",
    "run_server",
    "serve",
    "server_context",
]
