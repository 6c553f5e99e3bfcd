"""Logs: the resume logic, the requests, a container's runs, and pods that come and go."""

from ktrio._streams.log._lines import LogLine
from ktrio._streams.log._logs import Logs, job_logs, logs, logs_in_batches
from ktrio._streams.log._notices import (
    LogEnded,
    LogGap,
    LogNotice,
    LogQueued,
    LogRetrying,
    LogStarted,
    LogUnavailable,
)

__all__ = [
    "LogEnded",
    "LogGap",
    "LogLine",
    "LogNotice",
    "LogQueued",
    "LogRetrying",
    "LogStarted",
    "LogUnavailable",
    "Logs",
    "job_logs",
    "logs",
    "logs_in_batches",
]
