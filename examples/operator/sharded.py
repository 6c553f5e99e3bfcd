"""One replica of one shard of the widget operator: `python sharded.py LEASE SELECTOR`.

Replicas that share a Lease take turns. Shards run side by side, each on the Widgets that its
label selector matches. See manifests/shards.yaml.
"""

import logging
import signal
import sys

import trio
from widget_operator import Widget, operate

import ktrio


async def serve(lease: str, selector: str) -> None:
    async with ktrio.connect() as client, ktrio.lead(client, lease):
        await operate(client, client.resource(Widget).with_selector(selector))


async def main(lease: str, selector: str) -> None:
    # Cancelling on SIGTERM releases the Lease, so a rollout does not wait for it to run out.
    with trio.open_signal_receiver(signal.SIGTERM) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(serve, lease, selector)
            await anext(signals)
            nursery.cancel_scope.cancel()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    logging.basicConfig(level=logging.INFO)
    try:
        trio.run(main, sys.argv[1], sys.argv[2])
    except* ktrio.KtrioError as errors:
        # After `LeadershipLost`, the kubelet starts the process again as a candidate.
        sys.exit(str(errors.exceptions[0]))
