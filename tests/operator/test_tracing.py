"""Spans, as an SDK exports them."""

import httpx
import pytest
import trio
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

import ktrio
from ktrio._transport import current_hooks
from ktrio.models.core_v1 import Secret
from ktrio.tracing import traced
from tests.controller.support import eventually
from tests.operator.support import App, operating, until_app


@pytest.fixture
def exported():
    return InMemorySpanExporter()


@pytest.fixture
def provider(exported):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exported))
    return provider


async def first_trace(exported):
    """The first reconcile's span, and its children."""

    async def roots():
        return [span for span in exported.get_finished_spans() if "reconcile" in span.name]

    root, *_ = await eventually(roots)
    return root, [span for span in exported.get_finished_spans() if span.parent == root.context]


@pytest.mark.parametrize(
    ("raised", "outcome", "status"),
    [
        (None, "Done", StatusCode.UNSET),
        (ktrio.Later(reason="Seeding", message="hunter2"), "Later", StatusCode.UNSET),
        (ktrio.Stalled("Bad", "hunter2"), "Stalled", StatusCode.UNSET),
        (RuntimeError("hunter2"), "Failed", StatusCode.ERROR),
    ],
)
async def test_a_plain_controllers_call_is_a_trace(
    client, apps, provider, exported, raised, outcome, status
):
    secrets = client.resource(Secret)

    async def reconcile(app):
        await secrets.apply({"metadata": {"name": "s"}, "stringData": {"password": "hunter2"}})
        await secrets.with_label("token", "hunter2").list()
        await secrets.get_or_none("absent")
        if raised:
            raise raised

    with traced(provider), provider.get_tracer("test").start_as_current_span("whole program"):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ktrio.run_controller, apps, reconcile)
            root, children = await first_trace(exported)
            nursery.cancel_scope.cancel()
    assert (root.parent, root.attributes["k8s.object.name"]) == (None, "a")
    assert (root.attributes["ktrio.outcome"], root.status.status_code) == (outcome, status)
    told = [(s.name, s.attributes["http.response.status_code"]) for s in children]
    assert ("apply secrets", 201) in told
    assert told[-2:] == [("list secrets", 200), ("get secrets", 404)]
    assert {span.kind for span in children} == {SpanKind.CLIENT}
    everything = "".join(span.to_json() for span in exported.get_finished_spans())
    assert "hunter2" not in everything
    assert "aHVudGVy" not in everything


async def test_an_operators_status_write_is_in_the_trace(client, apps, provider, exported, proxy):
    async def reconcile(app, context):
        app.status.bucket = "b"

    proxy.respond(429, headers={"Retry-After": "0"}, match=lambda r: r.path.endswith("/status"))
    async with ktrio.connect(proxy.kubeconfig, namespace=client.namespace) as proxied:
        with traced(provider):
            async with operating(proxied, ktrio.Controller(App, reconcile)):
                await until_app(apps, lambda app: app.status.bucket)
                _, children = await first_trace(exported)
    told = [(s.name, s.attributes["http.response.status_code"]) for s in children]
    assert told[:2] == [("replace apps/status", 429), ("replace apps/status", 200)]
    assert sum(r.path.endswith("/status") for r in proxy.requests) == 2
    assert not [span for span in exported.get_finished_spans() if "leases" in span.name]


def test_traceparent_is_sent_only_inside_the_block_and_under_a_span(provider, exported):
    sent = []

    def answer(request):
        sent.append(request.headers.get("traceparent"))
        return httpx.Response(200, json={})

    async def ask():
        config, transport = ktrio.Config(server="https://127.0.0.1:1"), httpx.MockTransport(answer)
        async with ktrio.connect(config, transport=transport) as client:
            await client.raw("GET", "/hunter2", params={"a": "hunter2"})

    with traced(provider), traced(provider):
        trio.run(ask)
    with provider.get_tracer("test").start_as_current_span("mine"):
        with traced(provider), traced(provider):
            trio.run(ask)
        assert current_hooks() == ()
        trio.run(ask)
    request, mine = exported.get_finished_spans()
    assert (request.name, request.parent) == ("GET", mine.context)
    assert "hunter2" not in request.to_json()
    ids = f"00-{request.context.trace_id:032x}-{request.context.span_id:016x}"
    assert [header and header.rpartition("-")[0] for header in sent] == [None, ids, None]
