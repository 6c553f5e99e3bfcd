"""`python -m tests.operator.replica NAMESPACE SHARDS FILE`: one that records its calls."""

import sys
import time

import trio

import ktrio
from ktrio._election import Term, Timings
from ktrio._operator import _shards
from ktrio._transport import current_hooks
from tests.operator.support import App


async def main(namespace, shards, records):
    terms = {}

    def record(what, app):
        [term] = (hook for hook in current_hooks() if isinstance(hook, Term))
        number = terms.setdefault(term, len(terms))
        print(what, app.metadata.name, number, time.monotonic(), file=records, flush=True)

    async def reconcile(app, context):
        record("began", app)
        await trio.sleep(0.05)
        record("ended", app)
        return 1 if app.spec.size == 2 else None

    async def cleanup(app, context):
        record("cleaned", app)

    controller = ktrio.Controller(
        App, reconcile, finalizer="example.com/x", cleanup=cleanup, conditions=False, workers=32
    )
    operator = ktrio.Operator(
        "apps", controllers=[controller], namespaces=[namespace], shards=shards
    )
    async with ktrio.connect(namespace=namespace) as client:
        await operator.run(client)


if __name__ == "__main__":
    _shards.TIMINGS = Timings(lease_duration=5, renew_deadline=4, retry_period=1)
    with open(sys.argv[3], "a") as records:
        ktrio.run(main, sys.argv[1], int(sys.argv[2]), records)
