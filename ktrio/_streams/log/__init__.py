"""Logs: the resume logic, the requests, a container's runs, and pods that come and go."""

from ktrio._streams.log._lines import LogBlock, LogLine
from ktrio._streams.log._logs import Logs, job_logs, logs, logs_in_batches, logs_in_blocks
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
    "LogBlock",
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
    "logs_in_blocks",
]
