"""How an operator, which runs until it is stopped, tells its row what it has done."""

import json
import os
import time
from contextlib import contextmanager
from functools import partial


@contextmanager
def open_progress(file):
    """Notes the process as it is once its imports are done. Gives a function that notes a call."""
    with open(file, "w") as lines:
        note = partial(print, file=lines, flush=True)
        note(json.dumps({"pid": os.getpid(), "cpu": time.process_time()}))
        print("ready", flush=True)
        yield note
