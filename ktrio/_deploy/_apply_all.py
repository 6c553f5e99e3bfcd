"""Apply a mixed set of objects in an order that works."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import attrs
import trio

from ktrio._client import Client, Collection, check_segment
from ktrio._core import KtrioError, ManifestError, Retry, UnknownResource, check_type
from ktrio._deploy._manifests import Manifest
from ktrio.models import Resource, to_dict

_NAMESPACE = ("v1", "Namespace")
_CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
_CRD_TIMEOUT = 60.0
_POLL = Retry(initial_delay=0.02, max_delay=1.0)


@attrs.frozen
class _Entry:
    source: str
    object: Resource | Mapping[str, Any]
    body: Mapping[str, Any]
    type: tuple[str, str]
    collection: Collection[Any]


async def apply_all(
    client: Client,
    objects: Iterable[Manifest | Resource | Mapping[str, Any]],
    *,
    force: bool = False,
    take_over: bool = False,
    dry_run: bool = False,
    field_manager: str | None = None,
) -> list[Resource]:
    """Server-side apply `objects` through `client`. Returns them as stored, in the order given.

    Each object is a `Manifest`, a model or a dict. Names and kinds are checked before anything is
    written. Namespaces and CRDs go first, and the rest follow once the CRDs are served. The first
    error is raised, and names the object's source; what was applied until then stays. No object
    at all is a `ManifestError`.

    `force` takes over fields that another manager owns, in place of raising `Conflict`. `dry_run`
    has the server check each object and store none, so an object that needs a new namespace or CRD
    fails. `field_manager` is recorded as the fields' owner, in place of the client's.

    `take_over` is for objects that a plain `kubectl apply` made: all that kubectl applied becomes
    this manager's, so whatever of it a manifest leaves out is removed.
    """
    check_type("client", client, Client)
    await trio.lowlevel.checkpoint()
    entries = [_entry(client, obj, number) for number, obj in enumerate(objects, 1)]
    if not entries:  # often a template that rendered nothing, which must not pass for a deploy
        raise ManifestError("there is no object to apply; if that may be, check before the call")
    crds = [entry for entry in entries if entry.type == _CRD]
    defined = {type for crd in crds for type in _served_kinds(crd.body)}
    for entry in entries:
        if dry_run or entry.type not in defined:
            with _prefix_errors(entry.source):
                await entry.collection.resolve()

    stored: dict[int, Resource] = {}
    for goes_first in (True, False):
        for index, entry in enumerate(entries):
            if (entry.type in (_NAMESPACE, _CRD)) == goes_first:
                with _prefix_errors(entry.source):
                    stored[index] = await entry.collection.apply(
                        entry.object,
                        force=force,
                        take_over=take_over,
                        dry_run=dry_run,
                        field_manager=field_manager,
                    )
        if goes_first and not dry_run:
            for crd in crds:
                with _prefix_errors(crd.source):
                    await _wait_until_served(client, crd)
    return [stored[index] for index in range(len(entries))]


@contextmanager
def _prefix_errors(source: str) -> Iterator[None]:
    try:
        yield
    except KtrioError as error:
        error.args = (f"{source}: {error}",)
        raise
    except ValueError as error:
        raise ManifestError(f"{source}: {error}") from None


def _entry(client: Client, obj: Manifest | Resource | Mapping[str, Any], number: int) -> _Entry:
    source, obj = (
        (obj.source, obj.object) if isinstance(obj, Manifest) else (f"object {number}", obj)
    )
    with _prefix_errors(source):
        body = to_dict(obj) if isinstance(obj, Resource) else obj
        if not isinstance(body, Mapping):
            raise ValueError("expected a model, a dict or what load_manifests returns")
        api_version, kind, metadata = (body.get(k) for k in ("apiVersion", "kind", "metadata"))
        if not (isinstance(api_version, str) and isinstance(kind, str) and api_version and kind):
            raise ValueError("apiVersion or kind is missing")
        if not isinstance(metadata, Mapping) or "name" not in metadata:
            raise ValueError("metadata.name is missing; apply cannot generate a name")
        check_segment("name", metadata["name"])
        if metadata.get("namespace") not in (None, ""):
            check_segment("namespace", metadata["namespace"])
        collection = client.resource(api_version=api_version, kind=kind)
    return _Entry(source, obj, body, (api_version, kind), collection)


def _served_kinds(crd: Mapping[str, Any]) -> list[tuple[str, str]]:
    try:
        spec = crd["spec"]
        versions = [version["name"] for version in spec["versions"] if version.get("served")]
        return [(f"{spec['group']}/{version}", spec["names"]["kind"]) for version in versions]
    except (KeyError, TypeError, AttributeError):
        return []  # the server will say what is wrong with it


async def _wait_until_served(client: Client, crd: _Entry) -> None:
    # Polled: discovery follows the CRD's status with a lag, and cannot be watched.
    name, attempt = crd.body["metadata"]["name"], 0
    deadline = trio.current_time() + _CRD_TIMEOUT
    while trio.current_time() < deadline:
        current = await crd.collection.get(name)
        conditions = {condition.type: condition for condition in current.status.conditions}
        if (names := conditions.get("NamesAccepted")) and names.status == "False":
            raise ManifestError(f"the names of the CRD {name} are refused: {names.message!r}")
        if (established := conditions.get("Established")) and established.status == "True":
            try:
                for api_version, kind in _served_kinds(crd.body):
                    await client.resource(api_version=api_version, kind=kind).resolve()
                return
            except UnknownResource:
                pass
        attempt += 1
        await trio.sleep(_POLL.delay(attempt))
    raise ManifestError(f"the CRD {name} is still not served after {_CRD_TIMEOUT:g} s")
