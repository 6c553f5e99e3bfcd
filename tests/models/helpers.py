import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from ktrio import DecodeError
from ktrio.models import Model

ROOT = Path(__file__).parents[2]
POD_JSON = (ROOT / "tests" / "data" / "pod.json").read_bytes()


def pod_data() -> dict[str, Any]:
    return json.loads(POD_JSON)


def exact(data: Any) -> str:
    """A form in which 1, 1.0 and true differ, as they do not under ==."""
    return json.dumps(data, sort_keys=True)


def read_everything(value: Any, *, tolerant: bool = False) -> Any:
    """Read every field at every depth. Gives what was read, errors included if `tolerant`."""
    if isinstance(value, list):
        return [read_everything(item, tolerant=tolerant) for item in value]
    if isinstance(value, dict):
        return {key: read_everything(item, tolerant=tolerant) for key, item in value.items()}
    if not isinstance(value, Model):
        return repr(value)
    seen = {}
    for name in value._fields:
        try:
            seen[name] = read_everything(getattr(value, name), tolerant=tolerant)
        except DecodeError as error:
            if not tolerant:
                raise
            seen[name] = str(error)
    return seen


def run_module(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
