"""mypy, for tests of what a user's type checker sees."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def mypy(path, tmp_path_factory):
    """What mypy --strict says of a file or a folder."""
    # Each worker starts from a copy of what `make lint` has learnt, which has the same options.
    cache, linted = tmp_path_factory.getbasetemp() / "mypy", ROOT / ".mypy_cache"
    if linted.exists() and not cache.exists():
        shutil.copytree(linted, cache)
    command = [sys.executable, "-m", "mypy", "--cache-dir", cache, Path(path).absolute()]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
