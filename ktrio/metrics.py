"""Prometheus metrics, made from notices. Needs the `metrics` extra."""

import threading
import weakref
from collections import Counter as Tally
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import trio

from ktrio import _core, notices
from ktrio._controller import Stalled, WorkQueue
from ktrio._core import KtrioError, leaves
from ktrio._watch import Watch

try:
    from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
    from prometheus_client.registry import Collector
except ImportError as error:
    raise ImportError('ktrio.metrics needs the extra "metrics"') from error

__all__ = ["Metrics"]

_WATCH = ["client", "resource"]
_CONTROLLER = ["client", "controller"]
_LEASE = ["client", "lease"]
_CAUSES = {
    kind
    for kind in vars(_core).values()
    if isinstance(kind, type) and issubclass(kind, KtrioError) and kind.__module__ == "ktrio"
}
_EVENT_TYPES = ("added", "modified", "deleted")


@attrs.define
class _OpenWatch:
    labels: tuple[str, str]
    #: A scrape comes from another thread, which cannot call `trio.current_time`.
    clock: trio.abc.Clock
    started: float
    #: Counts, since each namespace of a watch has a stream and a list of its own.
    streams_down: int = 0
    relists: int = 0
    last_error: Exception | None = None


class _Families(Collector):
    """The metrics of one registry. What changes with each event is read only when scraped."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, help: str, labels: list[str]) -> Counter:
            return Counter(f"ktrio_{name}", help, labels, registry=registry)

        self.reconnects = counter("watch_reconnects", "Streams opened again", _WATCH)
        self.errors = counter("watch_errors", "Failed requests and streams", [*_WATCH, "cause"])
        self.relists = counter("watch_relists", "Lists begun after the first", _WATCH)
        self.failed_relists = counter("watch_relist_failures", "Failures in a relist", _WATCH)
        self.reconcile_errors = counter("reconcile_errors", "Reconciles that raised", _CONTROLLER)
        self.reconcile_time = Histogram(
            "ktrio_reconcile_seconds", "Time per reconcile", _CONTROLLER, registry=registry
        )
        by_cause = [*_CONTROLLER, "cause"]
        self.reconcile_failures = counter("reconcile_failures", "Errors, by cause", by_cause)
        by_outcome = [*_CONTROLLER, "outcome"]
        self.outcomes = counter(
            "reconcile_outcomes", "Calls that raised Later or Stalled", by_outcome
        )
        self.spins = counter("reconcile_spins", "Keys seen to spin on their writes", _CONTROLLER)
        self.cache_lags = counter("cache_lags", "Caches listed again to show a write", _CONTROLLER)
        self.tasks = Gauge(
            "ktrio_tasks_running", "Tasks of objects", _CONTROLLER, registry=registry
        )
        self.task_starts = counter("task_starts", "Tasks of objects that started", _CONTROLLER)
        self.task_failures = counter("task_failures", "Tasks of objects that raised", by_cause)
        self.leader = Gauge("ktrio_leader", "1 while we hold the Lease", _LEASE, registry=registry)
        self.losses = counter("leadership_losses", "Times that the Lease was lost", _LEASE)
        self.log_gaps = counter("log_gaps", "Places where log lines may be missing", ["client"])
        self.log_errors = counter("log_errors", "Failed requests for logs", ["client", "cause"])
        self.lock = threading.Lock()
        self.watches: dict[Watch[Any, Any], _OpenWatch] = {}
        #: The events of watches that have stopped, by labels and type.
        self.past_events: Tally[tuple[str, str, str]] = Tally()
        self.queues: dict[tuple[str, str], list[WorkQueue[Any]]] = {}
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        with self.lock:
            watches = [(watch.statistics(), state) for watch, state in self.watches.items()]
            events = self.past_events.copy()
            queues = {labels: [q.statistics() for q in qs] for labels, qs in self.queues.items()}
        depths = {labels: sum(q.ready for q in qs) for labels, qs in queues.items()}
        calls = {labels: sum(q.in_progress for q in qs) for labels, qs in queues.items()}
        longest = {
            labels: max((q.longest_in_progress for q in qs), default=0.0)
            for labels, qs in queues.items()
        }
        open: dict[tuple[str, str], float] = {(client, name): 0 for client, name, _ in events}
        objects, connected, silence = open.copy(), open.copy(), dict[tuple[str, str], float]()
        for statistics, state in watches:
            labels = state.labels
            open[labels] = open.get(labels, 0) + 1
            connected[labels] = connected.get(labels, 0) + statistics.connected
            objects[labels] = objects.get(labels, 0) + statistics.objects
            quiet = state.clock.current_time() - max(statistics.last_contact or 0, state.started)
            silence[labels] = max(silence.get(labels, 0), quiet)
            events.update({(*labels, type): getattr(statistics, type) for type in _EVENT_TYPES})

        family = CounterMetricFamily("ktrio_watch_events", "Events", labels=[*_WATCH, "type"])
        for (client, resource, type), count in events.items():
            family.add_metric([client, resource, type.upper()], count)
        yield family
        gauges: list[tuple[str, str, list[str], Mapping[tuple[str, str], float]]] = [
            ("watches_open", "Watches that are running", _WATCH, open),
            ("watches_connected", "Watches that have a stream open", _WATCH, connected),
            ("watch_objects", "Objects known to watches, or cached", _WATCH, objects),
            ("watch_silence_seconds", "Longest time since a watch's contact", _WATCH, silence),
            ("queue_depth", "Keys that wait for a worker", _CONTROLLER, depths),
            ("reconciles_in_progress", "Calls that have not returned", _CONTROLLER, calls),
            ("reconcile_longest_seconds", "Age of the oldest of them", _CONTROLLER, longest),
        ]
        for name, help, names, values in gauges:
            gauge = GaugeMetricFamily(f"ktrio_{name}", help, labels=names)
            for labels, value in values.items():
                gauge.add_metric(labels, value)
            yield gauge


_by_registry: weakref.WeakKeyDictionary[CollectorRegistry, _Families] = weakref.WeakKeyDictionary()
_creating = threading.Lock()


class Metrics:
    """Pass it as `on_notice=` to watches, informers, controllers, `lead` and `logs`.

    Any number may share a registry; `client` is the label that tells them apart.
    """

    def __init__(self, *, registry: CollectorRegistry = REGISTRY, client: str = "default") -> None:
        with _creating:
            if registry not in _by_registry:
                _by_registry[registry] = _Families(registry)
            self._families = _by_registry[registry]
        self._client = client

    def __call__(self, notice: notices.Notice) -> None:
        with self._families.lock:
            if isinstance(notice, notices.WatchNotice):
                self._on_watch(notice)
            elif isinstance(notice, notices.ControllerNotice):
                self._on_controller(notice)
            elif isinstance(notice, notices.ElectionNotice):
                self._on_election(notice)
            elif isinstance(notice, notices.LogNotice):
                self._on_log(notice)

    def _on_watch(self, notice: notices.WatchNotice) -> None:
        families, watch = self._families, notice.watch
        labels = self._client, watch.resource  # not the id: a name or selector has no bound
        if watch not in families.watches:
            clock = trio.lowlevel.current_clock()
            families.watches[watch] = _OpenWatch(labels, clock, clock.current_time())
        state = families.watches[watch]
        state.labels = labels  # discovery may have turned `po` into `pods`
        match notice:
            case notices.Connected():
                families.reconnects.labels(*labels).inc(int(state.streams_down > 0))
                state.streams_down = max(0, state.streams_down - 1)
                for counter in (families.relists, families.failed_relists):
                    counter.labels(*labels)  # a series must exist at 0 for its first rise to show
            case notices.Disconnected():
                state.streams_down += 1
            case notices.Listing(relist=True):
                families.relists.labels(*labels).inc()
                state.relists += 1
            case notices.Synced():
                state.relists = max(0, state.relists - 1)
            case notices.Retrying() | notices.Expired() | notices.Undecodable() | notices.GaveUp():
                if notice.error is not state.last_error:  # one failure can make two notices
                    state.last_error = notice.error
                    families.errors.labels(*labels, _cause(notice.error)).inc()
                    families.failed_relists.labels(*labels).inc(int(state.relists > 0))
            case notices.Stopped():
                del families.watches[watch]
                counts = watch.statistics()
                families.past_events.update(
                    {(*labels, t): getattr(counts, t) for t in _EVENT_TYPES}
                )

    def _on_controller(self, notice: notices.ControllerNotice) -> None:
        families, labels = self._families, (self._client, notice.controller)
        if isinstance(notice, notices.Reconciled | notices.TaskStopped) and notice.outcome:
            outcome = "Stalled" if isinstance(notice.outcome, Stalled) else "Later"
            families.outcomes.labels(*labels, outcome).inc()
        match notice:
            case notices.ControllerStarted():
                families.queues.setdefault(labels, []).append(notice.queue)
                for counter in (families.reconcile_errors, families.spins, families.cache_lags):
                    counter.labels(*labels)
            case notices.Reconciled():
                families.reconcile_time.labels(*labels).observe(notice.duration)
                families.reconcile_errors.labels(*labels).inc(int(notice.error is not None))
                if notice.error is not None:
                    families.reconcile_failures.labels(*labels, _class_name(notice.error)).inc()
            case notices.Spinning():
                families.spins.labels(*labels).inc()
            case notices.CacheLagging():
                families.cache_lags.labels(*labels).inc()
            case notices.TaskStarted():
                families.tasks.labels(*labels).inc()
                families.task_starts.labels(*labels).inc()
            case notices.TaskStopped():
                families.tasks.labels(*labels).dec()
                if notice.error is not None:
                    families.task_failures.labels(*labels, _class_name(notice.error)).inc()
            case notices.ControllerStopped():
                families.queues[labels].remove(notice.queue)

    def _on_election(self, notice: notices.ElectionNotice) -> None:
        families, labels = self._families, (self._client, notice.lease)
        if isinstance(notice, notices.ElectionStarted | notices.Elected | notices.Deposed):
            families.leader.labels(*labels).set(int(isinstance(notice, notices.Elected)))
            lost = isinstance(notice, notices.Deposed) and notice.error is not None
            families.losses.labels(*labels).inc(int(lost))

    def _on_log(self, notice: notices.LogNotice) -> None:
        self._families.log_gaps.labels(self._client).inc(int(isinstance(notice, notices.LogGap)))
        if isinstance(notice, notices.LogRetrying):
            self._families.log_errors.labels(self._client, _cause(notice.error)).inc()


def _cause(error: Exception) -> str:
    """The nearest public error class, so that the label's values are few and documented."""
    for kind in type(error).__mro__:
        if kind in _CAUSES:
            return kind.__name__
    return "Other"


def _class_name(error: Exception) -> str:
    """The cause of an error in the user's code, whose classes are few too."""
    error = leaves(error)[0]
    ours = type(error).__module__.partition(".")[0] == "ktrio"
    return _cause(error) if ours else type(error).__name__
