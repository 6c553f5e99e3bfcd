"""What `ktrio.blocking` and `ktrio.aio` share: a client's Trio thread, and the jobs in it.

A door turns each call into a `Job`, and waits for it in its own way. Nothing here waits.
"""

from ktrio._doors._facade import Anchor, Facade, Request, asked, listed, open_client, started
from ktrio._doors._feeds import Chunks, Feed, Pages
from ktrio._doors._jobs import Block, Job, Question, seconds_of

__all__ = [
    "Anchor",
    "Block",
    "Chunks",
    "Facade",
    "Feed",
    "Job",
    "Pages",
    "Question",
    "Request",
    "asked",
    "listed",
    "open_client",
    "seconds_of",
    "started",
]
