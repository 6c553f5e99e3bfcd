import base64
import importlib.util
import logging
from functools import partial

import attrs
import pytest
import trio

import ktrio
from ktrio.models import admissionregistration_v1
from ktrio.models.authentication_v1 import TokenReview
from ktrio.models.coordination_v1 import Lease
from ktrio.models.core_v1 import ConfigMap, Container, Pod, Secret
from ktrio.models.meta_v1 import LabelSelector
from ktrio.webhooks import Denied, Review, Webhooks
from tests.webhooks.support import admission, admit, only_path, post

POD = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "novel": 1.0}]}}
SERVICE = ktrio.WebhookAddress(service="ops/hooks", cert_manager="ops/hooks")


def validating(handler, cls=Pod, **options):
    hooks = Webhooks()
    hooks.validate(cls, handler, **options)
    return hooks


def mutating(handler, cls=Pod, **options):
    hooks = Webhooks()
    hooks.mutate(cls, handler, **options)
    return hooks


def allow(review):
    pass


async def test_a_patch_holds_exactly_the_handlers_change():
    async def change(review):
        review.object.metadata.labels["example.com/a~b"] = "x"  # under an absent parent
        review.object.spec.containers.insert(0, Container(name="first"))
        assert not review.object.status.conditions  # reading adds nothing

    assert (await admit(mutating(change), POD))["patch"] == [
        {"op": "add", "path": "/metadata", "value": {"labels": {"example.com/a~b": "x"}}},
        {"op": "add", "path": "/spec/containers/0", "value": {"name": "first"}},
    ]
    labelled = POD | {"metadata": {"labels": {"a": "b"}, "creationTimestamp": None}, "novel": None}
    patch = (await admit(mutating(change), labelled))["patch"]
    assert sorted(operation["path"] for operation in patch) == [
        "/metadata/labels/example.com~1a~0b",
        "/spec/containers/0",
    ]


async def test_the_object_may_be_replaced_by_one_of_its_class():
    def replace(review):
        with pytest.raises(ValueError, match=r"review\.object must be a ktrio\.Pod"):
            review.object = Secret()
        review.object = attrs.evolve(review.object, spec=None)

    assert (await admit(mutating(replace), POD))["patch"] == [{"op": "remove", "path": "/spec"}]


async def test_a_validators_change_goes_nowhere():
    def change(review):
        review.object.metadata.name = "x"

    assert await admit(validating(change), POD) == {"allowed": True}


async def test_a_delete_has_an_old_object_and_no_patch():
    def look(review):
        review.old_object.metadata.name = review.old_object.spec.containers[0].name
        with pytest.raises(AttributeError, match=r"read review\.old_object"):
            review.object  # noqa: B018

    assert await admit(mutating(look, operations=["DELETE"]), None, POD) == {"allowed": True}


async def test_a_denial_has_its_warnings_and_no_patch():
    async def deny(why):
        raise Denied(why, code=422)

    async def check(review):
        review.object.metadata.name = "x"
        review.warn("two\nlines")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(deny, "no\n\x1b[2J")

    assert await admit(mutating(check), POD) == {
        "allowed": False,
        "status": {"code": 422, "reason": "Invalid", "message": "no\n\\x1b[2J"},
        "warnings": ["two\\nlines"],
    }


async def raises(review):
    raise KeyError("private")


async def returns_false(review):
    return False


def yields(review):
    yield


async def hangs(review):
    await trio.sleep_forever()


async def swallows_cancellation(review):
    with trio.CancelScope(shield=True):
        await trio.sleep(9.5)


def cannot_be_written(review):
    review.object.spec.priority = float("nan")


@pytest.mark.parametrize(
    "handler", [raises, returns_false, yields, hangs, swallows_cancellation, cannot_be_written]
)
async def test_a_failed_handler_refuses_in_time_and_is_logged(handler, autojump_clock, caplog):
    response = await admit(mutating(handler), POD, name="web", namespace="shop")
    assert (response["allowed"], response["status"]["code"]) == (False, 500)
    assert "private" not in str(response)
    assert trio.current_time() < 10
    (record,) = caplog.records
    assert record.levelname == "ERROR"
    assert ".pods.v1 refused CREATE shop/web: it " in record.message


@pytest.mark.parametrize(("stated", "seconds"), [("1s", 0.75), ("30s", 29), ("soon", 4)])
async def test_the_deadline_is_the_servers(stated, seconds, autojump_clock):
    assert not (await admit(validating(hangs, timeout=5), POD, timeout=stated))["allowed"]
    assert trio.current_time() == seconds


async def test_a_mistyped_field_is_the_requesters_error():
    def read(review):
        review.warn(review.object.spec.node_name)

    status = (await admit(mutating(read), POD | {"spec": {"nodeName": 1}}))["status"]
    assert status["code"] == 400
    assert "spec.nodeName" in status["message"]


class Login(ktrio.Model):
    password: str = ktrio.field(secret=True)


class Account(ktrio.Resource, api_version="example.com/v1"):
    logins: list[Login] | None = None


class BareSecret(ktrio.Object, api_version="v1", kind="Secret"):
    pass


@pytest.mark.parametrize("error", [ValueError, Denied])
@pytest.mark.parametrize("cls", [Secret, BareSecret, Account])
async def test_no_secret_reaches_the_log(cls, error, caplog):
    caplog.set_level(logging.DEBUG, "ktrio")
    password = "hunter" + "2"
    encoded = base64.b64encode(password.encode()).decode()

    def quote(review):
        try:
            int(password)
        except ValueError:
            raise error(f"{password} {encoded} {review}")  # noqa: B904

    obj = ktrio.to_dict(cls()) | {"data": {"key": encoded}}
    assert not (await admit(validating(quote, cls), obj))["allowed"]
    assert "refused CREATE" in caplog.text
    assert ("in quote" in caplog.text) == (error is ValueError)
    assert password not in caplog.text
    assert encoded not in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"content": b""},
        {"content": b'{"request": \xff'},
        {"content": b'{"x":' + b"[" * 100_000},
        {"json": []},
        {"json": admission(POD) | {"request": None}},
        {"json": admission(POD) | {"apiVersion": "admission.k8s.io/v1beta1"}},
        {"json": admission(POD, uid=1)},
        {"json": admission(POD, operation="PATCH")},
        {"json": admission(POD, operation="UPDATE")},
        {"json": admission(POD, object=None)},
        {"json": admission(POD, object="hunter2")},
        {"json": admission(POD | {"kind": "Secret"})},
    ],
    ids=range(12),
)
async def test_a_malformed_review_gets_a_400(options, caplog):
    hooks = validating(allow)
    reply = await post(hooks, only_path(hooks), **options)
    assert reply.status_code == 400
    assert "hunter2" not in reply.text + caplog.text


async def test_an_oversized_review_gets_a_413_before_it_has_arrived(nursery):
    hooks = Webhooks(max_admission_size=1000)
    hooks.validate(Pod, allow)
    port = await nursery.start(partial(ktrio.serve, hooks, host="127.0.0.1", port=0))
    for rest in (
        b"content-length: 1000000000\r\n\r\n",
        b"transfer-encoding: chunked\r\n\r\n" + (b"40\r\n" + b" " * 64 + b"\r\n") * 100,
    ):
        async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
            await stream.send_all(
                f"POST {only_path(hooks)} HTTP/1.1\r\nhost: x\r\n".encode() + rest
            )
            assert (await stream.receive_some()).startswith(b"HTTP/1.1 413")


async def test_a_stalled_body_and_an_unknown_path_are_refused(autojump_clock):
    async def stalled():
        yield b"{"
        await trio.sleep_forever()

    hooks = validating(allow)
    assert (await post(hooks, only_path(hooks), content=stalled())).status_code == 408
    assert (await post(hooks, "/validate/other", json=admission(POD))).status_code == 404


def test_configurations_say_what_the_hooks_were_given():
    hooks = Webhooks()
    hooks.mutate(
        Account,
        partial(cannot_be_written),
        subresource="status",
        operations=["UPDATE"],
        namespace_selector={"tenant": "a"},
        object_selector=LabelSelector(match_labels={"b": "c"}),
        match_conditions=["true"],
        failure_policy="Ignore",
        timeout=3,
        reinvocation_policy="IfNeeded",
    )
    mutate, validate = map(ktrio.to_dict, hooks.configurations("ours", SERVICE))
    assert mutate["metadata"]["annotations"] == {"cert-manager.io/inject-ca-from": "ops/hooks"}
    assert (validate["kind"], validate["webhooks"]) == ("ValidatingWebhookConfiguration", [])
    name = "cannot-be-written.status.accounts.v1.example.com"
    service = {"namespace": "ops", "name": "hooks", "port": 443, "path": f"/mutate/{name}"}
    rule = {"apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["accounts/status"]}
    assert mutate["webhooks"] == [
        {
            "name": name,
            "clientConfig": {"service": service},
            "rules": [rule | {"operations": ["UPDATE"]}],
            "matchPolicy": "Equivalent",
            "namespaceSelector": {"matchLabels": {"tenant": "a"}},
            "objectSelector": {"matchLabels": {"b": "c"}},
            "matchConditions": [{"name": "condition-1", "expression": "true"}],
            "failurePolicy": "Ignore",
            "timeoutSeconds": 3,
            "reinvocationPolicy": "IfNeeded",
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": ["v1"],
        }
    ]


def namespaces(operator, *values, key="kubernetes.io/metadata.name"):
    term = {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
    return ktrio.from_dict(LabelSelector, {"matchExpressions": [term]})


@pytest.mark.parametrize(
    ("cls", "options", "is_spared"),
    [
        (Pod, {}, True),
        (Pod, {"subresource": "binding"}, True),
        (Pod, {"match_conditions": ["true"]}, True),
        (Pod, {"namespace_selector": namespaces("NotIn", "other")}, True),
        (Pod, {"object_selector": namespaces("DoesNotExist", key="skip")}, True),
        (Lease, {}, True),
        (Pod, {"namespace_selector": namespaces("NotIn", "ops")}, False),
        (Pod, {"namespace_selector": namespaces("Exists")}, False),
        (Pod, {"namespace_selector": {"a": "b"}}, False),
        (Pod, {"object_selector": {"a": "b"}}, False),
        (Pod, {"failure_policy": "Ignore"}, False),
        (Pod, {"operations": ["DELETE"]}, False),
        (Pod, {"subresource": "exec"}, False),
        (ConfigMap, {}, False),
    ],
)
def test_a_hook_that_could_block_its_own_pods_leaves_them_out(cls, options, is_spared):
    hooks = validating(allow, cls, **options)

    def selector(address):
        return hooks.configurations("ours", address)[1].webhooks[0].namespace_selector

    expected = selector(ktrio.WebhookAddress(url="https://127.0.0.1"))
    if is_spared:
        expected = expected or LabelSelector()
        expected.match_expressions += namespaces("NotIn", "kube-system", "ops").match_expressions
    assert selector(SERVICE) == expected
    assert selector(SERVICE) == expected  # the first call has left nothing behind


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (admissionregistration_v1.ValidatingWebhookConfiguration, {}),
        (admissionregistration_v1.MutatingWebhookConfiguration, {}),
        (admissionregistration_v1.MutatingAdmissionPolicyBinding, {}),
        (TokenReview, {}),
        (Pod, {"subresource": "log"}),
    ],
)
def test_a_hook_that_would_never_be_called_is_refused(cls, options):
    for add in (validating, mutating):
        with pytest.raises(ValueError, match="asks no webhook"):
            add(allow, cls, **options)


@pytest.mark.parametrize(
    "wrong",
    [
        {"handler": None},
        {"operations": "CREATE"},
        {"operations": []},
        {"operations": ["create"]},
        {"operations": ["CONNECT"]},
        {"operations": ["CREATE"], "subresource": "exec"},
        {"operations": ["DELETE"], "subresource": "eviction"},
        {"operations": ["CREATE"], "subresource": "status"},
        {"subresource": "a/b"},
        {"name": "A"},
        {"namespace_selector": "a=b"},
        {"object_selector": {"matchLabels": {"a": "b"}}},
        {"match_conditions": "true"},
        {"failure_policy": "ignore"},
        {"timeout": 31},
        {"reinvocation_policy": None},
    ],
    ids=str,
)
def test_a_wrong_option_is_named(wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must"):
        mutating(**{"handler": allow, **wrong})


def test_other_mistakes_are_named(monkeypatch):
    with pytest.raises(ValueError, match=r"already a webhook called allow\.pods\.v1"):
        validating(allow).validate(Pod, allow)
    for name in ("Ours", "a" * 64 + ".example.com"):
        with pytest.raises(ValueError, match="name must be a DNS name"):
            Webhooks().configurations(name, SERVICE)
    with pytest.raises(ValueError, match="code must be"):
        Denied("why", code=200)
    with pytest.raises(ValueError, match="object must be"):
        Review()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match='needs the extra "webhooks"'):
        mutating(allow)
