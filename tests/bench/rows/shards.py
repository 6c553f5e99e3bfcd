"""What more replicas of an operator gain, and how soon a stopped one's objects are served again."""

import time
from contextlib import ExitStack

import trio

import ktrio
from tests.bench.report import Table
from tests.bench.seeding import seeded

_SHARDS, _WAIT = 12, 0.2
_MIN_OBJECTS = 48  # so that each replica surely gets some


def _calls(file):
    lines = file.read_text().split("\n")[:-1]  # the last may be half written
    return [(bucket, float(at)) for bucket, at in map(str.split, lines)]


def _until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline, "the replicas did not share the buckets"
        time.sleep(0.2)


def _taken_over(calls, began, ended):
    """For each bucket of the first replica, when another began a call in it, or `None`."""
    stopped, *others = calls
    later = [(bucket, at) for each in others for bucket, at in each if at > ended]
    theirs = {bucket for bucket, at in stopped if at >= began}
    return [min((at for b, at in later if b == each), default=None) for each in theirs]


def shards(bench):
    count, seconds = max(bench.size(600), _MIN_OBJECTS), max(3, 6 // bench.shrink)
    namespace, kubeconfig = seeded(bench, 0), bench.cluster.kubeconfig

    async def seed():
        async with ktrio.connect(kubeconfig, namespace=namespace) as client:
            for number in range(count):
                await client.resource("configmaps").create({"metadata": {"name": f"c{number}"}})

    def run(replicas, wait, again):
        """The calls of each replica, and the span after which the first one was stopped."""
        name = bench.new_name()
        files = [bench.folder / f"{name}-{number}" for number in range(replicas)]
        job = {
            "name": name,
            "namespace": namespace,
            "shards": _SHARDS,
            "wait": wait,
            "again": again,
        }
        with ExitStack() as stack:
            starts = (
                bench.start("shards.replica", bench.cluster, file=str(f), **job) for f in files
            )
            workers = [stack.enter_context(start) for start in starts]
            for worker in workers:
                worker.wait_until_ready()
            _until(lambda: all(map(_calls, files)))
            time.sleep(3)  # for the buckets to be divided evenly
            began = time.monotonic()
            time.sleep(seconds)
            ended = time.monotonic()
            workers[0].terminate()
            if again > wait:
                _until(lambda: None not in _taken_over(list(map(_calls, files)), began, ended))
        return list(map(_calls, files)), began, ended

    def rate(replicas):
        calls, began, ended = run(replicas, _WAIT, _WAIT)
        return {
            "rate": sum(began <= at < ended for each in calls for _, at in each) / (ended - began)
        }

    def handover(replicas):
        calls, began, ended = run(replicas, _WAIT / 20, 2)
        return {"seconds": max(_taken_over(calls, began, ended)) - ended}

    trio.run(seed)
    rates = {n: each["rate"] for n, each in bench.medians([1, 3], rate, at_most=3).items()}
    taken = {3: bench.medians([3], handover, at_most=3)[3]["seconds"]}
    return Table(
        "Replicas of an operator",
        f"{count} objects in {_SHARDS} shards on the real server. Each call waits {_WAIT} s, as on "
        "something outside, and the workers are never idle. The handover is timed with workers to "
        "spare, from a SIGTERM until other replicas have begun a call in each of that one's "
        f"buckets. Rounds: {min(bench.rounds, 3)}.",
        ["Replicas", "Calls a second", "Times one replica's", "Handover s"],
        [[n, each, each / rates[1], taken.get(n, "")] for n, each in rates.items()],
    )
