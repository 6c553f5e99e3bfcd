"""A bad argument is a ValueError, and nothing is sent."""

import inspect

import pytest

import ktrio
from ktrio._core._selectors import field_term, parse_field_selector
from ktrio.models.core_v1 import ConfigMap, Node, Pod, PodSpec
from ktrio.testing import Cluster
from tests.real import configmap


@pytest.fixture
async def refuses(proxy):
    async with ktrio.connect(proxy.kubeconfig, field_manager="tests") as client:

        async def refuses(call, match):
            with pytest.raises(ValueError, match=match):  # noqa: PT012
                result = call(client, client.resource(ConfigMap))
                if inspect.isawaitable(result):
                    await result
            assert proxy.requests == []

        yield refuses


@pytest.mark.parametrize("bad", ["", ".", "..", "a/b", "%2e%2e", None])
async def test_a_name_or_namespace_that_would_change_the_url(refuses, bad):
    for call in [
        lambda _, c: c.get(bad),
        lambda _, c: c.get_or_none(bad),
        lambda _, c: c.with_name(bad),
        lambda _, c: c.in_namespace(bad),
        lambda _, c: c.delete(configmap(bad)),
        lambda _, c: c.replace(configmap(bad)),
        lambda _, c: c.apply(configmap(bad)),
        lambda _, c: c.create(configmap(bad), subresource="eviction"),
        lambda _, c: c.patch_merge(bad, {}),
        lambda _, c: c.update(bad, print),
        lambda client, _: client.resource("cm").delete(configmap(bad)),
    ]:
        await refuses(call, "is not a valid")
    await refuses(lambda _, c: c.delete(bad), "is not a valid|expected a model")
    if bad:
        own = {"metadata": {"name": "a", "namespace": bad}}
        await refuses(lambda _, c: c.delete(own), "is not a valid namespace")
        await refuses(lambda _, c: c.get("a", subresource=bad), "is not a valid subresource")


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda _, c: c.with_label("app", "a,b=c"), "not a label value"),
        (lambda _, c: c.with_label("app", "a\n"), "not a label value"),
        (lambda _, c: c.with_label("app", None), "not a label value"),
        (lambda _, c: c.with_label("app", "x" * 64), "not a label value"),
        (lambda _, c: c.with_label("a=b"), "not a label key"),
        (lambda _, c: c.with_label(""), "not a label key"),
        (lambda _, c: c.with_selector(" "), "would match everything"),
        (lambda _, c: c.with_selector("a,"), "is not one of"),
        (lambda _, c: c.with_selector("a in (x"), "is not one of"),
        (lambda _, c: c.with_field("a=b,c", "d"), "not a field path"),
        (lambda _, c: c.with_field("a", None), "must be a string"),
        (lambda _, c: c.with_label("app").delete("a"), "would ignore the collection's filters"),
        (lambda _, c: c.delete_all(), "everything=True"),
        (lambda _, c: c.delete("a", propagation="Later"), "propagation is"),
        (lambda _, c: c.delete("a", grace_period=-1), "grace_period"),
        (lambda _, c: c.delete({"kind": "Pod", **configmap("a")}), "is a Pod"),
        (lambda _, c: c.delete({"apiVersion": "x.io/v1", **configmap("a")}), "is x.io/v1"),
        (lambda _, c: c.create(configmap(5)), "must be a string"),
        (lambda _, c: c.create(Pod()), "is a Pod"),
        (lambda _, c: c.create("a"), "expected a model or a dict"),
        (lambda _, c: c.all_namespaces().get("a"), "needs a namespace"),
        (lambda _, c: c.metadata_only().replace(configmap("a")), "would erase"),
        (lambda _, c: c.metadata_only().apply(configmap("a")), "would erase"),
        (lambda _, c: c.metadata_only().update("a", print), "would erase"),
        (lambda _, c: c.patch_json("a", {}), "a list of operations"),
        (lambda _, c: c.patch_merge("a", []), "is a dict"),
        (lambda _, c: c.update("a", {"data": {}}), "change must be a function, not dict"),
        (lambda _, c: ktrio.apply_all(c, []), "client must be a ktrio.Client, not Collection"),
        (lambda *_: ktrio.load_manifests(["a.yaml"]), "each of paths must be a file"),
        (lambda *_: ktrio.conditions.deleted(uid=Pod()), "uid must be a string, not Pod"),
        (lambda _, c: c.pages(size=0), "size must be"),
        (lambda k, _: k.resource(Node).in_namespace("a").delete_all(everything=True), "no namesp"),
        (lambda k, _: k.resource(PodSpec), "is not a kind"),
        (lambda k, _: k.resource(kind="Pod"), "both api_version and kind"),
        (lambda k, _: k.resource(api_version="../v1", kind="Pod"), "not a valid group"),
        (lambda k, _: k.raw("GET", "https://127.0.0.1:1/"), "never sent to another URL"),
        (lambda k, _: k.raw("GET", "//127.0.0.1:1/"), "never sent to another URL"),
        (lambda k, _: k.raw("GET", "@127.0.0.1:1/"), "never sent to another URL"),
        (lambda k, _: k.raw("GET /x", "/"), "not an HTTP method"),
        (lambda k, _: k.raw("GET", "/", headers={"a": "b\r\nc: d"}), "control character"),
        (lambda k, _: k.raw("GET", "/", headers={"Host": "b"}), "cannot be set"),
    ],
)
async def test_other_bad_arguments(refuses, call, match):
    await refuses(call, match)


@pytest.mark.parametrize(
    "method",
    ["create", "replace", "apply", "patch_merge", "patch_json", "patch_strategic", "update"],
)
async def test_a_misspelt_option_is_a_type_error_that_names_the_method(client, method):
    with pytest.raises(TypeError, match=rf"Collection\.{method}\(\) got an unexpected .* 'dryrun'"):
        getattr(client.resource(ConfigMap), method)("a", dryrun=True)


async def test_bad_arguments_to_the_test_cluster(cluster, proxy):
    async def is_watch(request):
        return request.is_watch

    for call, match in [
        (lambda: Cluster(apiserver_args="--v=4"), "apiserver_args must be a list"),
        (lambda: cluster.client_certificate("ada", "admins"), "groups must be a list"),
        (lambda: proxy.cut_after(1.5), "nbytes must be a whole number"),
        (lambda: proxy.cut_after(1, match="/api"), "match must be a function"),
        (lambda: proxy.respond(500, match=is_watch), "match must be a plain function"),
    ]:
        with pytest.raises(ValueError, match=match):
            call()
    with pytest.raises(ValueError, match="rules must be a list"):
        await cluster.add_user("ada", rules={"verbs": ["get"]})


@pytest.mark.parametrize(
    "selector",
    ["a", "!a", " a = b ", "a==b,c!=d", "a=", "a in ()", "a notin (x, y),b>0", "x.io/a-b in(c)"],
)
async def test_selectors_that_the_server_takes_are_taken(client, selector):
    assert await client.resource(ConfigMap).with_selector(selector).list() == []


def test_kubectls_field_selector_syntax_round_trips():
    terms = [("a.b", "x,y=\\z", False), ("c", "", True)]
    text = ",".join(field_term(field, value, negate=negate) for field, value, negate in terms)
    assert text == r"a.b=x\,y\=\\z,c!="
    assert parse_field_selector(text) == terms
    with pytest.raises(ValueError, match="is not field=value"):
        parse_field_selector("a in (b)")
