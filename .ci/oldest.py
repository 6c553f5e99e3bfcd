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
# The pinned versions of these need a newer typing-extensions or opentelemetry-api.
OLDER = """
    anyio==4.9.0 fastapi==0.115.12 starlette==0.46.2 pydantic==2.11.7 pydantic-core==2.33.2
    typing-inspection==0.4.1 opentelemetry-sdk==1.30.0 opentelemetry-semantic-conventions==0.51b0
"""
pins |= {name_of(pin): pin for pin in OLDER.split()}
for requirement in itertools.chain(project["dependencies"], *extras.values()):
    if (name := name_of(requirement)) != "ktrio":
        bound = re.search(r">=([\d.]+)", requirement.partition(";")[0])
        if bound is None:
            raise SystemExit(f"pyproject.toml: {requirement} needs a lower bound")
        pins[name] = f"{name}=={bound[1]}"
print(*pins.values(), sep="\n")
