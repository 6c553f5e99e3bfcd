"""Runs the stand-in nodes until SIGTERM. The one argument is their settings, as JSON."""

import json
import signal
import ssl
import sys
from pathlib import Path
from typing import Any

import trio

from ktrio._client import connect
from ktrio.testing._node._control import Control
from ktrio.testing._node._http import Server
from ktrio.testing._node._kubelet import Kubelet
from ktrio.testing._node._node import Node


async def main(settings: dict[str, Any]) -> None:
    # A kubelet runs commands for whoever connects, so nobody else may.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(settings["certificate"], settings["key"])
    context.load_verify_locations(settings["client_ca"])
    context.verify_mode = ssl.CERT_REQUIRED

    with trio.open_signal_receiver(signal.SIGTERM) as signals:
        async with (
            connect(settings["kubeconfig"], field_manager="kubelet") as client,
            trio.open_nursery() as nursery,
        ):

            async def start() -> None:
                kubelets = {}
                for number, (name, port) in enumerate(settings["nodes"].items()):
                    node = Node(client, name, number, port, Path(settings["folder"]))
                    kubelets[name] = Kubelet(node, nursery, context)
                    await nursery.start(node.run)
                control = Control(kubelets)
                Server(nursery, context, settings["control_port"], control.handle).listen()

            nursery.start_soon(start)
            await anext(signals)
            nursery.cancel_scope.cancel()


if __name__ == "__main__":
    for ignored in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_DFL)  # or containers inherit a background job's deafness
    trio.run(main, json.loads(sys.argv[1]))
