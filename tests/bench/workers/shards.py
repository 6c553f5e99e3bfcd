"""One replica of an operator whose calls wait on something outside."""

import time

import trio

import ktrio
from ktrio._operator._buckets import Bucket
from ktrio.models.core_v1 import ConfigMap


def replica(name, namespace, shards, wait, again, file):
    async def reconcile(obj, context):
        bucket = Bucket.of(ktrio.ObjectKey(namespace, obj.metadata.name), shards)
        print(bucket.index, time.monotonic(), file=records, flush=True)
        await trio.sleep(wait)
        return again

    async def main():
        controllers = [ktrio.Controller(ConfigMap, reconcile)]
        operator = ktrio.Operator(
            name, controllers=controllers, namespaces=[namespace], shards=shards
        )
        async with ktrio.connect(namespace=namespace) as client, trio.open_nursery() as nursery:
            await nursery.start(operator.run, client)
            print("ready", flush=True)

    with open(file, "w") as records:
        ktrio.run(main)
    return {}
