"""`python replica.py NAMESPACE FILE`: stand for a Lease, and record each moment of each term."""

import sys
import time
from contextlib import suppress

import trio

import ktrio


async def main(namespace, records):
    timings = {"lease_duration": 5, "renew_deadline": 3, "retry_period": 0.5}
    async with ktrio.connect(namespace=namespace) as client:
        for term in range(100):
            with suppress(ktrio.LeadershipLost):
                async with ktrio.lead(client, "lock", **timings):
                    for _ in range(10_000):
                        print(term, time.monotonic(), file=records, flush=True)
                        await trio.sleep(0.02)
            print(term, "lost", file=records, flush=True)


if __name__ == "__main__":
    with open(sys.argv[2], "a") as records:
        trio.run(main, sys.argv[1], records)
