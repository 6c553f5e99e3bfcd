"""Inside pods: logs, commands, copies and ports."""

from ktrio._streams._copy import copy_from, copy_to
from ktrio._streams._exec import open_attach, open_exec, run_exec
from ktrio._streams._forwarder import forward_port
from ktrio._streams._ports import open_port
from ktrio._streams._process import PodProcess
from ktrio._streams.log import (
    LogBlock,
    LogEnded,
    LogGap,
    LogLine,
    LogNotice,
    LogQueued,
    LogRetrying,
    Logs,
    LogStarted,
    LogUnavailable,
    job_logs,
    logs,
    logs_in_batches,
    logs_in_blocks,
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
    "PodProcess",
    "copy_from",
    "copy_to",
    "forward_port",
    "job_logs",
    "logs",
    "logs_in_batches",
    "logs_in_blocks",
    "open_attach",
    "open_exec",
    "open_port",
    "run_exec",
]
