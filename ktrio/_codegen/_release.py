"""Read what a release of Kubernetes says of its API, from a server or from a schema file."""

import json
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import attrs

from ktrio._codegen._known import CLUSTER_WIDE, NAMESPACED, PLURALS, SUBRESOURCE_BODIES
from ktrio._codegen._schemas import Schema, mapping
from ktrio._model import ResourceType, guess_plural

_STABLE = re.compile(r"api/v1|apis/[^/]+/v\d+")


@attrs.frozen
class Release:
    #: Such as `1.37`.
    version: str
    #: By names such as `io.k8s.api.apps.v1.Deployment`.
    schemas: dict[str, Schema]
    #: A server's discovery entries, by API version and kind. A file has none.
    served: dict[tuple[str, str], Schema] | None = None

    def place(self, group: str, version: str, kind: str) -> ResourceType:
        """The plural is empty for a kind with no collection."""
        if self.served is not None:
            entry = self.served.get((f"{group}/{version}".lstrip("/"), kind), {})
            plural, namespaced = entry.get("name", ""), entry.get("namespaced", True)
            return ResourceType(group, version, kind, plural, namespaced)
        if kind in SUBRESOURCE_BODIES:
            return ResourceType(group, version, kind, "", True)
        if kind not in NAMESPACED | CLUSTER_WIDE:
            raise ValueError(
                f"a schema file does not say whether a {kind!r} has a namespace: "
                "add the kind to ktrio/_codegen/_known.py"
            )
        plural = PLURALS.get(kind) or guess_plural(kind)
        return ResourceType(group, version, kind, plural, kind in NAMESPACED)


async def read_server(get: Callable[[str], Awaitable[Any]]) -> Release:
    """`get` gives the JSON at a path of a server that has no CRDs."""
    schemas: dict[str, Schema] = {}
    served: dict[tuple[str, str], Schema] = {}
    for path, entry in sorted((await get("/openapi/v3"))["paths"].items()):
        if _STABLE.fullmatch(path):
            document = await get(entry["serverRelativeURL"])
            schemas |= document.get("components", {}).get("schemas", {})
            discovery = await get(f"/{path}")
            for resource in discovery["resources"]:
                if "/" not in resource["name"]:
                    served[discovery["groupVersion"], resource["kind"]] = resource
    version = await get("/version")
    return Release(f"{int(version['major'])}.{int(version['minor'].rstrip('+'))}", schemas, served)


def read_file(path: Path, version: str) -> Release:
    """The file is Kubernetes' `swagger.json`, or the same definitions as a JSON Schema."""
    if not re.fullmatch(r"\d+\.\d+", version):
        raise ValueError(f"a release looks like 1.37, not {version!r}")
    try:
        document = mapping(json.loads(path.read_bytes(), object_hook=_with_one_type))
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    schemas = mapping(document.get("definitions") or document.get("$defs"))
    if "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" not in schemas:
        raise ValueError(f"{path} does not hold the definitions of Kubernetes' API")
    return Release(version, dict(schemas))


def _with_one_type(node: dict[str, Any]) -> dict[str, Any]:
    """A JSON Schema says `["string", "null"]` of whatever is not required."""
    if isinstance(node.get("type"), list):
        node["type"] = next((name for name in node["type"] if name != "null"), None)
    return node
