"""The objects that a caller gave, each with its kind and its place. Nothing is written."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import attrs
import trio

from ktrio._client import Client, Collection, check_segment
from ktrio._core import KtrioError, ManifestError, ObjectKey, printable
from ktrio._deploy._kinds import CRD, GroupKind, stage_of
from ktrio._deploy._manifests import Manifest
from ktrio._model import (
    WithUnset,
    parse,
    to_json_without_defaults,
    transformed_fields,
)
from ktrio.models import Resource

Objects: TypeAlias = Iterable[Manifest | Resource | Mapping[str, Any]]

#: What the server adds to the metadata, and `kubectl get -o yaml` prints.
STORED_METADATA = frozenset(
    {
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "managedFields",
        "selfLink",
    }
)


@attrs.frozen(eq=False, repr=False)
class Entry:
    source: str
    #: A copy, as plain values.
    body: WithUnset
    kind: GroupKind
    key: ObjectKey
    #: In the object's namespace.
    collection: Collection[Any]
    #: The CRD of its kind, if that is among the objects.
    crd: "Entry | None"

    def __str__(self) -> str:
        return printable(f"{self.kind.kind} {self.key}")

    @property
    def api_version(self) -> str:
        return str(self.body["apiVersion"])

    @property
    def stage(self) -> int:
        return stage_of(self.api_version, self.kind.kind)

    def fresh_body(self, **metadata: Any) -> dict[str, Any]:
        """The body, without the marks of a stored object, and with this `metadata`."""
        own = {k: v for k, v in self.body["metadata"].items() if k not in STORED_METADATA}
        return WithUnset(self.body | {"metadata": own | metadata}, self.body.unset)


@contextmanager
def prefix_errors(source: str) -> Iterator[None]:
    try:
        yield
    except KtrioError as error:
        error.args = (f"{source}: {error}",)
        raise
    except ValueError as error:
        raise ManifestError(f"{source}: {error}") from None


async def read_entries(client: Client, objects: Objects, namespace: str) -> list[Entry]:
    """Check every name and kind. An object that needs a namespace and has none gets `namespace`."""
    await trio.lowlevel.checkpoint()
    if isinstance(objects, str | bytes | Mapping) or not isinstance(objects, Iterable):
        raise ManifestError("objects must be a list; for a file, give load_manifests(path)")
    bodies = [_read(obj, number) for number, obj in enumerate(objects, 1)]
    if not bodies:  # often a template that rendered nothing, which must not pass for a deploy
        raise ManifestError("there is no object to apply; if that may be, check before the call")
    entries: dict[int, Entry] = {}
    crds: dict[tuple[str, str], Entry] = {}
    for index in sorted(range(len(bodies)), key=lambda index: bodies[index][1]["kind"] != CRD.kind):
        source, body = bodies[index]
        api_version, kind, metadata = body["apiVersion"], body["kind"], body["metadata"]
        with prefix_errors(source):
            collection = client.resource(api_version=api_version, kind=kind)
            if crd := crds.get((api_version, kind)):
                namespaced = crd.body["spec"].get("scope") != "Cluster"
            else:
                namespaced = (await collection.resolve()).namespaced
        own = metadata.pop("namespace", None)
        key = ObjectKey(own or namespace if namespaced else None, metadata["name"])
        if key.namespace:
            collection = collection.in_namespace(key.namespace)
        group_kind = GroupKind(kind, api_version.rpartition("/")[0])
        entry = entries[index] = Entry(source, body, group_kind, key, collection, crd)
        if group_kind == CRD:
            crds |= dict.fromkeys(served_versions(body), entry)
    return [entries[index] for index in range(len(bodies))]


def _read(obj: Manifest | Resource | Mapping[str, Any], number: int) -> tuple[str, WithUnset]:
    source, obj = (
        (obj.source, obj.object) if isinstance(obj, Manifest) else (f"object {number}", obj)
    )
    with prefix_errors(source):
        if not isinstance(obj, Resource | Mapping):
            raise ValueError("expected a model, a dict or what load_manifests returns")
        if altered := ", ".join(sorted(set(transformed_fields(obj)) - {"status"})):
            raise ValueError(f"an informer's transform has altered its {altered}")
        json, unset = to_json_without_defaults(obj)
        body = WithUnset(parse(json), unset)
        api_version, kind, metadata = (body.get(k) for k in ("apiVersion", "kind", "metadata"))
        if not (isinstance(api_version, str) and isinstance(kind, str) and api_version and kind):
            raise ValueError("apiVersion or kind is missing")
        if not isinstance(metadata, dict) or "name" not in metadata:
            raise ValueError("metadata.name is missing; apply cannot generate a name")
        check_segment("name", metadata["name"])
        if metadata.get("namespace") not in (None, ""):
            check_segment("namespace", metadata["namespace"])
        if not isinstance(metadata.get("labels"), dict | None):
            raise ValueError("metadata.labels must be a mapping")
    return source, body


def served_versions(crd: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    """The entries of `spec.versions` that are served, by apiVersion and kind."""
    try:
        spec = crd["spec"]
        return {
            (f"{spec['group']}/{version['name']}", spec["names"]["kind"]): version
            for version in spec["versions"]
            if version.get("served")
        }
    except (KeyError, TypeError, AttributeError):
        return {}  # the server will say what is wrong with it
