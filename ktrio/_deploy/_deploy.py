"""`deploy` and `undeploy`: their arguments. `Run` does the work."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import trio

from ktrio._client import Client, check_segment, chosen_manager_of
from ktrio._core import ObjectKey, check_seconds, check_trio, check_type, is_dns_name
from ktrio._deploy._callbacks import Callback
from ktrio._deploy._changes import Change, Progress
from ktrio._deploy._entries import read_entries
from ktrio._deploy._manifests import Manifest
from ktrio._deploy._run import Options, Run
from ktrio.models import Resource


async def deploy(
    client: Client,
    objects: Iterable[Manifest | Resource | Mapping[str, Any]],
    *,
    name: str,
    namespace: str | None = None,
    wait: bool = True,
    timeout: float = 300.0,
    dry_run: bool = False,
    adopt: bool = False,
    prune_data: bool = False,
    force: bool = False,
    field_manager: str | None = None,
    on_change: Callable[[Change], object] | None = None,
    on_progress: Callable[[Progress], object] | None = None,
) -> list[Change]:
    """Make `objects` the set `name`: check them, apply them, wait, and delete what was dropped.

    Returns a `Change` for each object. Nothing is written if the check finds a fault, such as
    `Invalid`, `Conflict` or `NotOwned`. Nothing is deleted unless every object is ready: else
    `WaitFailed` names each that is not, and why.

    After an error or a cancellation, what was applied stays, and the next deploy finishes the
    work. If a newer deploy of the set begins meanwhile, this one stops with `Conflict`.

    Args:
        client: The cluster.
        objects: The whole set, as `Manifest`s, models or dicts. None at all is a `ManifestError`.
        name: The set's name, and that of the Secret in which it is recorded.
        namespace: Where that Secret is, and where an object goes that names no namespace. By
            default the client's. It may be a Namespace among `objects`.
        wait: Wait until each object is ready, as `conditions.ready()` judges it. Without that,
            what was dropped is deleted at once.
        timeout: Seconds from the start after which any wait raises `WaitFailed`.
        dry_run: Only check, and return what would change.
        adopt: Take into the set an object that exists outside it, in place of raising
            `NotOwned`. One that has a controlling owner is never adopted.
        prune_data: Also delete a Namespace, CRD, PersistentVolume or claim that has left the set.
        force: Take over fields that another manager owns, in place of raising `Conflict`.
        field_manager: The owner of the fields, in place of the client's. A set keeps that of its
            first deploy, and has one of its own if none was chosen.
        on_change: A function, plain or async, that gets each `Change` once it is made.
        on_progress: The same for each `Progress` of an object that is waited for.
    """
    key = _check(client, name, namespace, timeout)
    flags = {
        "wait": wait,
        "dry_run": dry_run,
        "adopt": adopt,
        "prune_data": prune_data,
        "force": force,
    }
    for flag, value in flags.items():
        check_type(flag, value, bool)
    check_type("field_manager", field_manager, str, optional=True)
    options = Options(
        deadline=trio.current_time() + timeout,
        manager=field_manager or None,
        client_manager=chosen_manager_of(client),
        on_change=Callback("on_change", on_change),
        on_progress=Callback("on_progress", on_progress),
        **flags,
    )
    entries = await read_entries(client, objects, str(key.namespace))
    return await Run(client, key, entries, options).run()


async def undeploy(
    client: Client,
    name: str,
    *,
    namespace: str | None = None,
    timeout: float = 300.0,
    dry_run: bool = False,
    prune_data: bool = False,
    on_change: Callable[[Change], object] | None = None,
    on_progress: Callable[[Progress], object] | None = None,
) -> list[Change]:
    """Delete the set `name`. Returns a `Change` for each object: none if there is no such set.

    Custom objects and CRDs have gone before a workload is deleted, so their finalizers still have
    their controller. The set's record goes last, and stays for as long as an object is kept. After
    an error or a cancellation, the next call finishes the work.

    Args:
        client: The cluster.
        name: The name that was given to `deploy`.
        namespace: The namespace that was given to `deploy`; by default the client's.
        timeout: Seconds from the start after which any wait raises `WaitFailed`.
        dry_run: Only return what would be deleted.
        prune_data: Also delete the set's Namespaces, CRDs, PersistentVolumes and claims.
        on_change: A function, plain or async, that gets each `Change` once it is made.
        on_progress: The same for each `Progress` of an object that finalizers hold.
    """
    key = _check(client, name, namespace, timeout)
    check_type("dry_run", dry_run, bool)
    check_type("prune_data", prune_data, bool)
    options = Options(
        deadline=trio.current_time() + timeout,
        dry_run=dry_run,
        prune_data=prune_data,
        on_change=Callback("on_change", on_change),
        on_progress=Callback("on_progress", on_progress),
    )
    return await Run(client, key, [], options).run()


def _check(client: Client, name: str, namespace: str | None, timeout: float) -> ObjectKey:
    check_trio()
    check_type("client", client, Client)
    check_type("name", name, str)
    if not is_dns_name(name):
        raise ValueError(
            f"{name!r} is not a valid name for a set: use lower-case letters, digits, '-' and '.'"
        )
    check_seconds("timeout", timeout, infinite=True)
    place = client.namespace if namespace is None else check_segment("namespace", namespace)
    return ObjectKey(place, name)
