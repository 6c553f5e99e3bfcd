"""A Node object that stays ready, and the pods that are bound to it."""

import datetime
import ipaddress
import logging
from contextlib import suppress
from pathlib import Path

import trio

from ktrio._client import Client
from ktrio._core import AlreadyExists, KtrioError, Retry
from ktrio._model import to_dict
from ktrio._watch import EventType, watch
from ktrio.testing._node._environment import Json
from ktrio.testing._node._pod import Pod
from ktrio.testing._node._requests import MERGE, STRATEGIC, now, request
from ktrio.testing._ports import HOST

_logger = logging.getLogger(__name__)

_HEARTBEAT = 10
_CAPACITY = {"cpu": "256", "memory": "1Ti", "ephemeral-storage": "1Ti", "pods": "1000"}
# Endpoints refuse loopback addresses. This range is reserved, so it leads to nobody's machine.
_POD_ADDRESSES = ipaddress.IPv4Address("240.0.0.0")


class Node:
    def __init__(self, client: Client, name: str, number: int, port: int, folder: Path) -> None:
        self.name = name
        self.port = port
        #: By namespace and name.
        self.pods: dict[tuple[str, str], Pod] = {}
        #: The namespaces in which a Job's pods do not complete by themselves.
        self.held_jobs: set[str] = set()
        #: Each is a namespace, and an image that its pods cannot pull.
        self.missing_images: set[tuple[str, str]] = set()
        self._client = client
        self._folder = folder
        self._path = f"/api/v1/nodes/{name}"
        self._network = _POD_ADDRESSES + (number << 16)
        self._pods_seen = 0

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        await self._register()
        pods = self._client.resource("pods").all_namespaces().with_field("spec.nodeName", self.name)
        retry = Retry(initial_delay=0.1, max_delay=0.5)
        async with trio.open_nursery() as nursery, watch(pods, retry=retry) as events:
            nursery.start_soon(self._keep_ready)
            task_status.started()
            async for event in events:
                metadata = event.object.metadata
                key = metadata.namespace, metadata.name
                known = self.pods.get(key)
                if known and (event.type is EventType.DELETED or known.uid != metadata.uid):
                    self.pods.pop(key).remove()
                if event.type is EventType.DELETED:
                    continue
                if key in self.pods:
                    self.pods[key].update(to_dict(event.object))
                else:
                    self.pods[key] = self._admit(to_dict(event.object))
                    nursery.start_soon(self.pods[key].run)

    def _admit(self, pod: Json) -> Pod:
        metadata = pod["metadata"]
        in_job = any(owner["kind"] == "Job" for owner in metadata.get("ownerReferences", ()))
        completes = in_job and metadata["namespace"] not in self.held_jobs
        address = self._network + 1 + self._pods_seen % 65534
        self._pods_seen += 1
        return Pod(
            self._client,
            pod,
            self._folder,
            str(address),
            completes=completes,
            can_pull=lambda image: (metadata["namespace"], image) not in self.missing_images,
        )

    async def _register(self) -> None:
        version = (await request(self._client, "GET", "/version"))["gitVersion"]
        labels = {"kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux"}
        status = {
            "addresses": [{"type": "InternalIP", "address": HOST}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.port}},
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "nodeInfo": {"kubeletVersion": version, "operatingSystem": "linux"},
            "conditions": [_ready()],
        }
        node = {"metadata": {"name": self.name, "labels": labels}, "status": status}
        with suppress(AlreadyExists):
            await request(self._client, "POST", "/api/v1/nodes", node)
            # Admission has added the taint `not-ready`, and there may be no manager to lift it.
            await request(self._client, "PATCH", self._path, {"spec": {"taints": None}}, MERGE)

    async def _keep_ready(self) -> None:
        while True:
            try:
                await self._beat()
            except KtrioError as error:  # the test may have deleted the Node
                _logger.warning("%s", error)
            await trio.sleep(_HEARTBEAT)

    async def _beat(self) -> None:
        renewed = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.name},
            "spec": {"holderIdentity": self.name, "leaseDurationSeconds": 40, "renewTime": renewed},
        }
        await self._client.resource("leases").in_namespace("kube-node-lease").apply(lease)
        conditions = (await request(self._client, "GET", self._path))["status"]["conditions"]
        if any(c["type"] == "Ready" and c["status"] != "True" for c in conditions):
            # After a long outage the manager has given up on the node, and so on its pods.
            patch = {"status": {"conditions": [_ready()]}}
            await request(self._client, "PATCH", f"{self._path}/status", patch, STRATEGIC)
            for pod in self.pods.values():
                pod.republish()


def _ready() -> Json:
    return {
        "type": "Ready",
        "status": "True",
        "reason": "KubeletReady",
        "message": "the stand-in node is ready",
        "lastHeartbeatTime": now(),
        "lastTransitionTime": now(),
    }
