"""Starts the stand-in nodes, and lets a test steer them and their pods."""

import base64
import json
import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from ktrio._core import ObjectKey, check_type, describe_type, key_of
from ktrio._model import Resource
from ktrio.testing._control_plane import ControlPlane
from ktrio.testing._credentials import Credentials
from ktrio.testing._endpoint import Endpoint
from ktrio.testing._errors import ClusterError
from ktrio.testing._ports import HOST, reserve_port
from ktrio.testing._process import Process


class NodeProcess:
    """One process is all of a cluster's nodes, so they cost a test no time and no memory."""

    def __init__(
        self,
        cleanup: ExitStack,
        folder: Path,
        credentials: Credentials,
        plane: ControlPlane,
        count: int,
    ) -> None:
        self.names = tuple(f"node-{number}" for number in range(count))
        self.ports = {name: cleanup.enter_context(reserve_port()) for name in self.names}
        self.api = plane.api
        port = cleanup.enter_context(reserve_port())
        settings = {
            "nodes": self.ports,
            "control_port": port,
            "folder": str(folder / "pods"),
            "kubeconfig": str(plane.kubeconfig),
            "certificate": str(credentials.serving_certificate_file),
            "key": str(credentials.serving_key_file),
            "client_ca": str(credentials.kubelet_client_ca_file),
        }
        # Not all of our environment, which may name a proxy or the developer's own cluster.
        kept = ("PATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
        env = {name: os.environ[name] for name in kept if name in os.environ}
        # Our own packages, but a folder of tests on our path must not shadow a standard module.
        search = [sysconfig.get_path("stdlib"), *map(os.path.abspath, sys.path)]
        env["PYTHONPATH"] = os.pathsep.join(search)
        command = [sys.executable, "-P", "-m", "ktrio.testing._node", json.dumps(settings)]
        self._process = Process(cleanup, "node", folder, command, env=env, has_children=True)
        self._control = Endpoint(f"https://{HOST}:{port}", credentials.kubelet_client_context)
        self._ready = False

    @property
    def is_up(self) -> bool:
        return self._ready and self._process.running

    async def start(self) -> None:
        self._ready = False
        await self._process.start()
        await self._process.wait_until_serving(self._control, "/healthz")
        self._ready = True

    async def send(self, command: str, **arguments: object) -> None:
        if not self._process.running:
            raise self._process.failure("has exited")
        reply = await self._control.call("POST", f"/{command}", arguments)
        if "error" in reply:
            raise ClusterError(reply["error"])


class Nodes:
    """The stand-in nodes of a `Cluster`. Get it from `Cluster.nodes`, not by calling this class.

    A `pod` is a Pod or a `ktrio.ObjectKey`. A method that takes one waits up to 20 s for its
    container to run, raises `ClusterError` if it does not, and returns once the API server shows
    the change.
    """

    def __init__(self, process: object) -> None:
        assert isinstance(process, NodeProcess)
        self._process = process

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the Node objects: `node-0`, `node-1` and so on."""
        return self._process.names

    async def set_ready(
        self, pod: Resource | ObjectKey, ready: bool, *, container: str | None = None
    ) -> None:
        """Say whether `container`, by default the first, is ready. A restart makes it ready."""
        check_type("ready", ready, bool)
        await self._send("set-ready", pod, container, ready=ready)

    async def exit(
        self, pod: Resource | ObjectKey, code: int, *, container: str | None = None
    ) -> None:
        """Make `container`, by default the first, exit with `code`. A local process is killed.

        The pod's restart policy says whether that is a crash or the end.
        """
        if type(code) is not int or not 0 <= code <= 255:
            raise ValueError(f"code must be a whole number from 0 to 255, not {code!r}")
        await self._send("exit", pod, container, code=code)

    async def hold_jobs(self, namespace: str) -> None:
        """From now on, keep the new pods of Jobs in `namespace` running until `exit` is called.

        Otherwise a Job's containers that are only said to run soon exit with 0.
        """
        check_type("namespace", namespace, str)
        await self._process.send("hold-jobs", namespace=namespace)

    async def set_pullable(self, namespace: str, image: str, pullable: bool) -> None:
        """Say whether pods in `namespace` can pull `image`, written exactly as in their spec.

        A container that would start with an image that is not `pullable` shows `ErrImagePull`, and
        then stays in `ImagePullBackOff`. It starts once the image is pullable, or is changed.
        """
        check_type("namespace", namespace, str)
        check_type("image", image, str)
        check_type("pullable", pullable, bool)
        await self._process.send(
            "set-pullable", namespace=namespace, image=image, pullable=pullable
        )

    async def write_log(
        self, pod: Resource | ObjectKey, output: str | bytes, *, container: str | None = None
    ) -> None:
        """Add `output`, newlines included, to the log of `container`, by default the first."""
        if not isinstance(output, str | bytes):
            raise ValueError(f"output must be text or bytes, not {describe_type(output)}")
        data = output.encode() if isinstance(output, str) else output
        await self._send("write-log", pod, container, data=_base64(data))

    async def rotate_log(self, pod: Resource | ObjectKey, *, container: str | None = None) -> None:
        """Begin a new log file for `container`, by default the first.

        New requests get only that file. A follower first finishes the one that it has open.
        """
        await self._send("rotate-log", pod, container)

    async def cut(self, node: str | None = None) -> None:
        """Abort every log, exec, attach and port connection to `node`, by default to every node."""
        await self._process.send("cut", node=self._check_name(node))

    async def restart(self, node: str | None = None) -> None:
        """Restart the kubelet of `node`, by default of every node, and wait until it is back.

        That cuts its connections. It is then unreachable for half a second, and knows no pod for
        another half. Containers run on.
        """
        await self._process.send("restart", node=self._check_name(node))

    async def _write_entries(
        self,
        pod: Resource | ObjectKey,
        entries: Iterable[tuple[int, bytes]],
        *,
        container: str | None = None,
    ) -> None:
        """Each is a time in nanoseconds, and bytes: with no newline, a piece of a line."""
        encoded = [(nanoseconds, _base64(data)) for nanoseconds, data in entries]
        await self._send("write-entries", pod, container, entries=encoded)

    async def _replay_log(self, pod: Resource | ObjectKey, *, container: str | None = None) -> None:
        """Send the current file again to open followers, as a kubelet does to a stalled one."""
        await self._send("replay-log", pod, container)

    async def _fail_log(
        self, pod: Resource | ObjectKey, text: str, *, container: str | None = None
    ) -> None:
        """End one open reply, or else the next, with `text` as the kubelet's own error."""
        await self._send("fail-log", pod, container, text=text)

    async def _send(
        self, command: str, pod: Resource | ObjectKey, container: str | None, **arguments: object
    ) -> None:
        if not isinstance(pod, Resource | ObjectKey):
            raise ValueError(f"pod must be a Pod or a ktrio.ObjectKey, not {describe_type(pod)}")
        check_type("container", container, str, optional=True)
        namespace, name = pod if isinstance(pod, ObjectKey) else key_of(pod)
        if not namespace:
            raise ValueError(f"the pod {name} has no namespace")
        # The node may still know an earlier pod of this name. And a wrong name fails at once.
        path = f"/api/v1/namespaces/{quote(namespace, safe='')}/pods/{quote(name, safe='')}"
        uid = (await self._process.api.call("GET", path, allow=404))["metadata"].get("uid")
        if uid is None:
            raise ClusterError(f"there is no pod {namespace}/{name}")
        await self._process.send(
            command, namespace=namespace, name=name, uid=uid, container=container, **arguments
        )

    def _check_name(self, node: str | None) -> str | None:
        if node is not None and node not in self.names:
            raise ValueError(f"node must be one of {', '.join(self.names)}, not {node!r}")
        return node


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
