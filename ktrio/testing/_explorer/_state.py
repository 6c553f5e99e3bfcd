"""Objects as flat values that two trials can be compared by. No I/O."""

import base64
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from ktrio._model import mask_secrets

#: A kind, a name, and the keys that lead to a value.
Path = tuple[str, ...]
#: Each value is JSON. A path has several if objects share a generated name.
State = dict[Path, list[str]]

#: Stands for the kind and the name of what the workload returned.
RESULT = ("the workload's", "result")

_BOOKKEEPING = (
    *("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp"),
    *("managedFields", "deletionGracePeriodSeconds", "selfLink"),
)
_COUNTERS = ("deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation")
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Times cannot be left to the masks, since all the undisturbed runs may fall in one second.
_TIME = re.compile(
    r"(?<!\d)20\d\d-?[01]\d-?[0-3]\d[Tt _-]?[0-2]\d[:-]?[0-5]\d"
    r"(?:[:-]?[0-6]\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?(?!\d)"
)
_EPOCH = re.compile(r"(?<![\d.])(\d{10})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)")
_DAY = 86400
#: A shorter value of a Secret, such as "admin", is all too likely to stand elsewhere by chance.
_MIN_SECRET = 8


class Secret(str):
    """A value that is compared and never shown."""

    __slots__ = ()


def without_times(text: str) -> str:
    def epoch(match: re.Match[str]) -> str:
        return "<time>" if -_DAY < int(match[1]) - time.time() < 800 * _DAY else match[0]

    return _EPOCH.sub(epoch, _TIME.sub("<time>", text))


@attrs.define
class Aliases:
    """What to say in place of the names and uids that the server made up for one trial."""

    names: dict[str, str]
    uids: dict[str, str] = attrs.Factory(dict)

    def learn(self, obj: Mapping[str, Any]) -> None:
        metadata = obj["metadata"]
        if (prefix := metadata.get("generateName")) and re.fullmatch(
            rf"{re.escape(prefix[:58])}[a-z0-9]{{5}}", metadata["name"]
        ):
            self.names.setdefault(metadata["name"], f"{self(prefix)}*")

    def __call__(self, text: str) -> str:
        for name in sorted(self.names, key=len, reverse=True):
            text = text.replace(name, self.names[name])
        return without_times(_UID.sub(lambda uid: self.uids.get(uid[0], "<uid>"), text))


class Ignored:
    """The fields of `ignore=`."""

    def __init__(self, fields: Sequence[str]) -> None:
        if isinstance(fields, str) or not all(f and isinstance(f, str) for f in fields):
            raise ValueError(f"ignore takes a list such as ['status.restarts'], not {fields!r}")
        whole = (field if field[0].isupper() else f"*.{field}" for field in fields)
        patterns = (re.escape(field).replace(r"\*", "[^.]*") for field in whole)
        self._pattern = re.compile(rf"(?:{'|'.join(patterns) or '(?!)'})(?:\.|$)")

    def __contains__(self, path: Path) -> bool:
        return bool(self._pattern.match(".".join([path[0], *path[2:]])))


def name_of(obj: Mapping[str, Any], home: str) -> str:
    metadata = obj["metadata"]
    elsewhere = metadata.get("namespace", home) != home
    return f"{metadata['namespace']}/{metadata['name']}" if elsewhere else str(metadata["name"])


def state_of(
    objects: Iterable[dict[str, Any]], home: str, alias: Callable[[str], str], ignored: Ignored
) -> State:
    """The path of just a kind and a name says that the object exists."""
    objects, state = list(objects), defaultdict[Path, list[str]](list)
    secrets = [text for obj in objects for text in _secrets_in(obj)]
    for obj in objects:
        root, essence = (obj["kind"], alias(name_of(obj, home))), _essence(obj)
        for path, value in [(root, "exists"), *_leaves(root, essence, _masked(essence), alias)]:
            if path not in ignored and path[2:] not in [("kind",), ("apiVersion",)]:
                is_copy = any(secret in value for secret in secrets)
                state[path].append(Secret(value) if is_copy else value)
    return dict(state)


def state_of_result(result: object, alias: Callable[[str], str]) -> State:
    state = defaultdict[Path, list[str]](list)
    for path, value in _leaves(RESULT, result, _masked(result), alias):
        state[path].append(value)
    return dict(state)


def _masked(value: object) -> object:
    shown, _ = mask_secrets({"": value}, None)
    return shown and shown[""]


def _secrets_in(obj: dict[str, Any]) -> Iterator[str]:
    for encoded in (obj.get("data") or {}).values() if obj["kind"] == "Secret" else ():
        text = base64.b64decode(encoded).decode(errors="replace")
        if len(text) >= _MIN_SECRET:
            yield from (encoded, json.dumps(text, ensure_ascii=False)[1:-1])


def _essence(obj: dict[str, Any]) -> dict[str, Any]:
    """Without what Kubernetes itself makes depend on history or chance."""
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    annotations = metadata.get("annotations") or {}
    metadata["annotations"] = {k: v for k, v in annotations.items() if k not in _COUNTERS}
    metadata["finalizers"] = dict.fromkeys(metadata.get("finalizers") or (), True)
    essence = obj | {"metadata": metadata}
    if isinstance(status := obj.get("status"), dict):
        status = essence["status"] = dict(status)
        for key, value in status.items():
            if key.lower().endswith("generation") and type(value) is int:
                status[key] = "current" if value == obj["metadata"].get("generation") else "behind"
        conditions = status.get("conditions")
        if isinstance(conditions, list) and all(isinstance(c, dict) for c in conditions):
            status["conditions"] = {str(c.get("type")): c.get("status") for c in conditions}
        if (obj["apiVersion"], obj["kind"]) == ("v1", "Pod"):
            essence["status"] = {key: status.get(key) for key in ("phase", "conditions")}
            essence["spec"] = obj.get("spec", {}) | {"nodeName": None}
    return essence


def _leaves(
    path: Path, value: Any, shown: Any, alias: Callable[[str], str]
) -> Iterator[tuple[Path, str]]:
    """`shown` is `value` with its secrets masked. An empty part counts as an absent one."""
    if isinstance(value, list | tuple) and isinstance(shown, list | tuple):
        keys = _keys_of(shown)
        value, shown = (dict(zip(keys, items, strict=True)) for items in (value, shown))
    if isinstance(value, dict) and isinstance(shown, dict):
        for key, item in value.items():
            yield from _leaves((*path, alias(str(key))), item, shown[key], alias)
    elif value is not None:
        text = alias(json.dumps(value, ensure_ascii=False, sort_keys=True))
        yield path, text if shown == value else Secret(text)


def _keys_of(items: Sequence[Any]) -> Sequence[object]:
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    is_named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if is_named else range(len(items))
