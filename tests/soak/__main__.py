"""The long run. It fails on any difference from a fresh list, and on resources that grow."""

import argparse
import logging
import random
import statistics
import sys
import time

import attrs
import trio

from ktrio.testing import Cluster
from tests.soak.chaos import Plan, Usage, soak

#: How far the last quarter's median may be above the second's. The first fills the collection.
GROWTH = 1.15


def show(chaos):
    counts = " ".join(f"{name}={count}" for name, count in sorted(chaos.counts.items()))
    print(counts, chaos.usage[-1], flush=True)


async def run(plan):
    async with Cluster() as cluster:
        return await soak(cluster, "default", plan, show)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--reconnects", type=int, default=200)
    plan = Plan(**vars(parser.parse_args()), rounds=24)
    logging.getLogger("ktrio").setLevel(logging.ERROR)
    print(plan)
    began = time.monotonic()
    chaos = trio.run(run, plan)
    print(f"\nno difference in {time.monotonic() - began:.0f} s; faults: {dict(chaos.faults)}")

    size, grown = len(chaos.usage) // 4, []
    quarters = [chaos.usage[size : 2 * size], chaos.usage[-size:]]
    for name in attrs.fields_dict(Usage):
        early, late = (statistics.median(getattr(u, name) for u in part) for part in quarters)
        print(f"{name}: median {early:.1f} in the second quarter, {late:.1f} in the last")
        if late > early * GROWTH:
            grown.append(name)
    if grown:
        sys.exit(f"not flat: {', '.join(grown)}")


if __name__ == "__main__":
    main()
