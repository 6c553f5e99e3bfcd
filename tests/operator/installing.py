"""An operator's program as a process, and webhooks that the server reaches on loopback."""

import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import trio
import yaml

import ktrio
from ktrio.models.core_v1 import ServiceAccount
from tests.controller.support import ROOT, eventually

PYTHON = [sys.executable, "-W", "error"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def to_loopback(objects, port):
    """No pod has an address here, so the Service names this machine, and `port` on it."""
    for obj in objects:
        if obj.kind == "Service":
            obj.spec.type, obj.spec.external_name = "ExternalName", "localhost"
        elif obj.kind.endswith("WebhookConfiguration"):
            for webhook in obj.webhooks:
                webhook.client_config.service.port = port
        elif obj.kind == "CustomResourceDefinition" and "conversion" in ktrio.to_dict(obj.spec):
            obj.spec.conversion.webhook.client_config.service.port = port


async def kubeconfig_of(account, cluster, client, folder):
    """That of a ServiceAccount in the client's namespace."""
    request = {"metadata": {"name": account}, "spec": {}}
    granted = await client.resource(ServiceAccount).create(request, subresource="token")
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": granted.status.token}
    config["contexts"][0]["context"]["namespace"] = client.namespace
    (folder / account).write_text(yaml.safe_dump(config))
    return folder / account


async def call(*arguments, cwd=ROOT):
    """The exit status, stdout and stderr of a Python program."""
    command = [*PYTHON, *map(str, arguments)]
    options = {"capture_stdout": True, "capture_stderr": True, "stdin": subprocess.DEVNULL}
    done = await trio.run_process(command, cwd=cwd, check=False, **options)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


async def probe(port, path):
    with suppress(httpx.TransportError):
        async with httpx.AsyncClient(verify=False, timeout=60) as http:  # it is plain HTTP
            return await http.get(f"http://127.0.0.1:{port}{path}")


async def until_ready(process, port, path="/readyz"):
    async def passes():
        assert process.returncode is None
        reply = await probe(port, path)
        return reply is not None and reply.is_success

    await eventually(passes)
