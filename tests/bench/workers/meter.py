"""This process's CPU time and resident memory. Linux only."""

import gc
import re
import time
from pathlib import Path


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


def resident():
    return _status("VmRSS")


class Meter:
    """Counts from its creation, in seconds and bytes. The garbage collector stays on."""

    def __init__(self):
        gc.collect()
        self._resident = resident()
        self._wall = time.perf_counter()
        self._cpu = time.process_time()

    def read(self):
        return {
            "cpu": time.process_time() - self._cpu,
            "wall": time.perf_counter() - self._wall,
            "memory": resident() - self._resident,
            # The highest since the process began, so it never understates.
            "peak": _status("VmHWM") - self._resident,
        }
