"""Print the constraints, with each dependency at the oldest version that pyproject.toml allows."""

import itertools
import re
import tomllib
from pathlib import Path


def name_of(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


HERE = Path(__file__).parent
project = tomllib.loads((HERE.parent / "pyproject.toml").read_text())["project"]
extras = {k: v for k, v in project["optional-dependencies"].items() if k not in ("dev", "suite")}
pins = {name_of(pin): pin for pin in (HERE / "constraints.txt").read_text().splitlines()[1:]}
pins["anyio"] = "anyio==4.9.0"  # for httpx; the pinned one needs a newer typing-extensions
for requirement in itertools.chain(project["dependencies"], *extras.values()):
    if (name := name_of(requirement)) != "ktrio":
        bound = re.search(r">=([\d.]+)", requirement.partition(";")[0])
        if bound is None:
            raise SystemExit(f"pyproject.toml: {requirement} needs a lower bound")
        pins[name] = f"{name}=={bound[1]}"
print(*pins.values(), sep="\n")
