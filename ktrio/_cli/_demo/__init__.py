"""`ktrio demo`: logs and a watch on a real control plane, through cuts and lost history."""

import argparse

from ktrio._cli._arguments import Parser
from ktrio._cli._demo._rollout import Rollout
from ktrio._cli._demo._stage import Stage
from ktrio._cli._demo._watching import Watching
from ktrio._cli._stopping import open_stopper
from ktrio._client import connect


def add_arguments(parser: Parser) -> None:
    """It takes none, and touches no cluster but its own."""


async def run(options: argparse.Namespace) -> int:
    try:
        from ktrio.testing import LOCAL_PROCESS, Cluster
    except ImportError:
        raise ValueError(
            'the demo needs the extra "testing": pip install ".[testing]" in a clone'
        ) from None
    async with open_stopper() as stopper:
        stage = Stage(stopper)
        stage.say("Starting a real Kubernetes control plane, and a stand-in node, on this machine")
        async with (
            Cluster(controllers=True, nodes=1) as cluster,
            cluster.proxy() as proxy,
            connect(cluster.kubeconfig, field_manager="ktrio-demo") as writer,
            connect(proxy.kubeconfig) as reader,
        ):
            # In this order, since the controllers are slow to come back to a killed server.
            logs_whole = await Rollout(stage, writer, reader, LOCAL_PROCESS).play(proxy)
            watch_whole = await Watching(stage, writer, reader).play(cluster, proxy)
        return stopper.status or (0 if logs_whole and watch_whole else 1)
    return stopper.status
