"""A container's variables, and their expansion in its command."""

import base64
import re
from collections.abc import Mapping
from typing import Any

from ktrio._client import Client
from ktrio._core import ApiError
from ktrio.testing._node._requests import request

Json = dict[str, Any]


class MissingConfig(Exception):
    """A variable refers to something that is not there."""


def expand(text: str, env: Mapping[str, str]) -> str:
    """Replace `$(NAME)` if that is set, and `$$` with `$`, as Kubernetes does."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)",
        lambda match: "$" if match[1] is None else env.get(match[1], match[0]),
        text,
    )


async def resolve_env(client: Client, pod: Json, container: Json) -> dict[str, str]:
    async def read(kind: str, reference: Json) -> dict[str, str]:
        name = reference["name"]
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/{kind}s/{name}"
        try:
            data: dict[str, str] = (await request(client, "GET", path)).get("data", {})
        except ApiError:
            if reference.get("optional"):
                return {}
            raise MissingConfig(f'{kind} "{name}" not found') from None
        if kind == "configmap":
            return data
        return {k: base64.b64decode(v).decode(errors="surrogateescape") for k, v in data.items()}

    env: dict[str, str] = {}
    for source in container.get("envFrom", ()):
        for kind, key in [("configmap", "configMapRef"), ("secret", "secretRef")]:
            if key in source:
                values = await read(kind, source[key])
                env |= {source.get("prefix", "") + name: values[name] for name in values}
    for variable in container.get("env", ()):
        name, source = variable["name"], variable.get("valueFrom", {})
        if not source:
            env[name] = expand(variable.get("value", ""), env)
        elif "fieldRef" in source:
            env[name] = _field(pod, source["fieldRef"]["fieldPath"])
        elif reference := source.get("configMapKeyRef") or source.get("secretKeyRef"):
            kind = "secret" if "secretKeyRef" in source else "configmap"
            values = await read(kind, reference)
            if reference["key"] in values:
                env[name] = values[reference["key"]]
            elif not reference.get("optional"):
                where = f"{kind} {reference['name']}"
                raise MissingConfig(f"couldn't find key {reference['key']} in {where}")
        else:
            raise MissingConfig(f"{name}: the stand-in node does not support {', '.join(source)}")
    return env


def _field(pod: Json, path: str) -> str:
    """A path such as `metadata.name` or `metadata.labels['app']`."""
    path, _, key = path.removesuffix("']").partition("['")
    section, name = path.split(".")
    value = pod[section].get(name, {} if key else "")
    if isinstance(value, list):
        return ",".join(item["ip"] for item in value)
    return str(value.get(key, "") if key else value)
