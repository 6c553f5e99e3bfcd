"""OpenTelemetry spans for reconciles and their requests. Needs the `tracing` extra."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlsplit

import attrs
import trio

from ktrio._controller import outcome_of
from ktrio._core import ApiError, ObjectKey, __version__, check_type, leaves
from ktrio._transport import Call, Hook, Reply, Send, current_hooks, using_hooks

try:
    from opentelemetry import trace
    from opentelemetry.context import Context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
except ImportError as error:
    raise ImportError('ktrio.tracing needs the extra "tracing"') from error

__all__ = ["traced"]

_OUTCOME = "ktrio.outcome"


@contextmanager
def traced(tracer_provider: trace.TracerProvider | None = None) -> Iterator[None]:
    """Trace the controllers that start in this block, and requests that are made under a span.

    It may stand inside Trio, or round `ktrio.run`, `trio.run` or `operator.main()`. Each reconcile
    and cleanup is the root of a trace. Each request under it, or under a span of your own, is a
    child span, and carries `traceparent`. No span holds a body, a query or an error's message.

    Args:
        tracer_provider: By default the global one.
    """
    check_type("tracer_provider", tracer_provider, trace.TracerProvider, optional=True)
    tracing = _Tracing(trace.get_tracer("ktrio", __version__, tracer_provider))
    with using_hooks([*_other_hooks(), tracing]):
        yield


class _Tracing(Hook):
    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer
        # Not the global propagator: baggage may hold anything.
        self._propagator = TraceContextTextMapPropagator()

    async def reconcile(
        self, controller: str, key: ObjectKey, run: Callable[[], Awaitable[object]]
    ) -> object:
        facts = {
            "ktrio.controller": controller,
            "k8s.namespace.name": key.namespace,
            "k8s.object.name": key.name,
        }
        # With no parent, or a span round the controller would make one trace that never ends.
        with (
            self._span(
                f"reconcile {controller}", trace.SpanKind.INTERNAL, facts, Context()
            ) as span,
            # Innermost, so that it sees each request that the call's own hooks send, and so that
            # they, which know a repeated call by its identity, see it unchanged.
            using_hooks([*_other_hooks(), self]),
        ):
            result = await run()
            span.set_attribute(_OUTCOME, "Done")
            return result

    async def attempt(self, server: str, call: Call, send: Send) -> Reply:
        # Renewals of Leases and the watches of caches would each be a trace of their own.
        if not trace.get_current_span().get_span_context().is_valid:
            return await send(call)
        # Not the path: that of a raw request or a proxy may hold anything.
        what = call.resource and "/".join(filter(None, [call.resource.plural, call.subresource]))
        address = urlsplit(server)
        facts = {
            "http.request.method": call.method,
            "server.address": address.hostname,
            "server.port": address.port,
            "k8s.verb": what and call.verb,
            "k8s.group": call.resource and call.resource.group,
            "k8s.resource": what,
            "k8s.namespace.name": call.namespace,
            "k8s.object.name": call.name,
        }
        name = f"{call.verb} {what}" if what else call.method
        with self._span(name, trace.SpanKind.CLIENT, facts, None) as span:
            if "traceparent" not in map(str.lower, call.headers):
                headers = dict(call.headers)
                self._propagator.inject(headers)
                call = attrs.evolve(call, headers=headers)
            try:
                reply = await send(call)
            except ApiError as error:
                span.set_attribute("http.response.status_code", error.code)
                raise
            span.set_attribute("http.response.status_code", reply.response.status_code)
            return reply

    @contextmanager
    def _span(
        self, name: str, kind: trace.SpanKind, facts: Mapping[str, object], parent: Context | None
    ) -> Iterator[trace.Span]:
        attributes = {key: v for key, v in facts.items() if v and isinstance(v, str | int)}
        # By default the message of an exception is recorded, and it may quote a secret.
        with self._tracer.start_as_current_span(
            name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield span
            except BaseException as error:
                _record_end(span, error)
                raise


def _record_end(span: trace.Span, error: BaseException) -> None:
    raised = [leaf for leaf in leaves(error) if not isinstance(leaf, trio.Cancelled)]
    failures = [leaf for leaf in raised if outcome_of([leaf]) is None]
    if failures:
        span.set_attributes({_OUTCOME: "Failed", "error.type": type(failures[0]).__name__})
        span.set_status(trace.StatusCode.ERROR)
    elif raised and (outcome := outcome_of(raised)):
        span.set_attributes({_OUTCOME: type(outcome).__name__, "ktrio.reason": outcome.reason})
    else:
        span.set_attribute(_OUTCOME, "Cancelled")


def _other_hooks() -> list[Hook]:
    return [hook for hook in current_hooks() if not isinstance(hook, _Tracing)]
