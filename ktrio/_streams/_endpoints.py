"""From a pod or a Service, and a port's name or number, to one pod's port."""

import random
from contextlib import suppress
from typing import TYPE_CHECKING

from ktrio._client import PodSource
from ktrio._core import (
    ApiError,
    BadRequest,
    Forbidden,
    ObjectKey,
    TransportError,
    api_error,
    key_of,
)
from ktrio._streams._framing import V4
from ktrio._streams._handshake import Handshake

if TYPE_CHECKING:
    from ktrio.models.core_v1 import Pod, Service

_MAX_PORT = 0xFFFF


class _NoPod(TransportError):
    pass


def check_port(name: str, port: object, *, named: bool = False, zero: bool = False) -> None:
    if named and isinstance(port, str) and port and not port.isdigit():
        return
    if type(port) is not int or not (0 if zero else 1) <= port <= _MAX_PORT:
        allowed = f"a number from {0 if zero else 1} to {_MAX_PORT}" + " or a port's name" * named
        raise ValueError(f"{name} must be {allowed}, not {port!r}")


async def find_endpoint(
    source: PodSource, key: ObjectKey, port: int | str
) -> tuple[Handshake, int]:
    """The way to the pod that `key` is or selects, and the number of its port."""
    if await source.kind() == "Service":
        pod, number = await _behind_service(source, port)
        return Handshake(source, pod, "portforward", None), number
    handshake = Handshake(source, key, "portforward", source.uid)
    if isinstance(port, int):
        await handshake.refuse_namesake()
        return handshake, port
    ports = _named_ports(await source.named())
    if port not in ports:
        raise _refusal(f"the pod {key} has no TCP port {port!r}; it has {list(ports)}")
    return handshake, ports[port]


async def check_endpoint(source: PodSource, key: ObjectKey, port: int | str) -> bool:
    """Raise now for a wrong name or a missing right. Returns whether the right could be tried.

    A Service that has no pod yet may get one.
    """
    if await source.kind() == "Pod":
        with suppress(Forbidden):  # a port's number needs no right to read the pod
            await source.named()
    try:
        handshake, _ = await find_endpoint(source, key, port)
    except _NoPod:
        return False
    try:
        # Without a port, it passes the same checks as a real one, and the pod sees no connection.
        async with handshake.websocket({}, [V4]):
            pass
    except Forbidden:
        raise
    except (ApiError, TransportError) as error:
        return isinstance(error, BadRequest)  # the kubelet's answer
    return True


async def _behind_service(source: PodSource, port: int | str) -> tuple[ObjectKey, int]:
    service: Service = await source.named()
    spec, what = service.spec, f"the Service {key_of(service)}"
    offered = [p for p in spec.ports if p.protocol in (None, "TCP")]
    if (chosen := next((p for p in offered if port in (p.port, p.name)), None)) is None:
        ports = ", ".join(f"{p.port} ({p.name})" if p.name else str(p.port) for p in offered)
        raise _refusal(f"{what} has no TCP port {port!r}; it has {ports or 'none'}")
    if not spec.selector:
        raise _refusal(f"{what} has no selector, so it has no pods")
    pods = source.pods(source.namespace).with_field("status.phase", "Running")
    for label, value in spec.selector.items():
        pods = pods.with_label(label, value)
    target = chosen.target_port or chosen.port
    endpoints = [
        (key_of(pod), number)
        for pod in await pods.list()
        if spec.publish_not_ready_addresses or _is_ready(pod)
        if (number := target if isinstance(target, int) else _named_ports(pod).get(target))
    ]
    if not endpoints:
        raise _NoPod(f"open a port: {what} has no ready pod for the port {port!r}")
    return random.choice(endpoints)


def _is_ready(pod: "Pod") -> bool:
    ready = any((c.type, c.status) == ("Ready", "True") for c in pod.status.conditions)
    return ready and pod.metadata.deletion_timestamp is None


def _named_ports(pod: "Pod") -> dict[str, int]:
    return {
        port.name: port.container_port
        for container in [*pod.spec.init_containers, *pod.spec.containers]
        for port in container.ports
        if port.name and port.protocol in (None, "TCP")
    }


def _refusal(message: str) -> ApiError:
    return api_error("open a port", {"code": 400, "reason": "BadRequest", "message": message})
