"""Consume replayed events with any client."""

from tests.bench.pods import name_of
from tests.bench.workers.clients import FOLLOW
from tests.bench.workers.fields import compile_reader
from tests.bench.workers.meter import Meter


class _Reader:
    def __init__(self, namespace, count, work):
        self.namespace = namespace
        self._names = [name_of(index) for index in range(count)]
        self._seen = 0
        self._work = work

    def start(self):
        self._meter = Meter()

    def take(self, pod):
        assert pod.metadata.name == self._names[self._seen], "an event is missing or repeated"
        assert pod.status.phase == "Running"
        self._seen += 1
        if self._work:
            self._work(pod)
        if self._seen < len(self._names):
            return False
        self.figures = self._meter.read()
        return True


def _every_field():
    read = None

    def work(pod):
        nonlocal read
        read = read or compile_reader(pod)  # during the warm-up
        read(pod)

    return work


def consume(client, work, warm_up, measured):
    """`warm_up` and `measured` are each a namespace and its number of events."""
    kept = []
    work = {"read": None, "keep": kept.append, "fields": _every_field()}[work]
    readers = [_Reader(*warm_up, work), _Reader(*measured, work)]
    FOLLOW[client](readers)
    return readers[1].figures
