"""`take_over`, beside the real `kubectl apply --server-side`."""

import pytest

import ktrio
from ktrio._client._managed_fields import union

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def manifests(name, *, old):
    """The new ones drop a key, a label and a container, and change a value."""
    metadata = {"name": name, "labels": {"kept": "1"} | ({"dropped": "1"} if old else {})}
    data = {"kept": "1", "changed": "old", "dropped": "1"} if old else {"kept": "1", "changed": "2"}
    containers = [{"name": n, "image": "i"} for n in (["app", "sidecar"] if old else ["app"])]
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": containers}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data},
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data},
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec},
    ]


def unowned(obj):
    data = ktrio.to_dict(obj)
    del data["metadata"]["managedFields"], data["metadata"]["resourceVersion"]
    return data


async def content(client, name):
    stored = [
        ktrio.to_dict(await client.resource(kind).get(name)) for kind in ("cm", "secret", "deploy")
    ]
    return [(obj["metadata"]["labels"], obj.get("data"), obj.get("spec")) for obj in stored]


@pytest.mark.needs_server(1, 26)
async def test_it_ends_as_kubectl_does(client, kubectl_apply):
    configmaps = client.resource("configmaps")
    await kubectl_apply(manifests("ours", old=True) + manifests("theirs", old=True))
    for name in ("ours", "theirs"):
        await configmaps.patch_merge(name, {"data": {"another": "1"}}, field_manager="another")
    await kubectl_apply(manifests("theirs", old=False), "--server-side")

    before = await content(client, "ours")
    tried = await ktrio.apply_all(
        client, manifests("ours", old=False), take_over=True, dry_run=True
    )
    assert await content(client, "ours") == before
    configmap, secret, deployment = await ktrio.apply_all(
        client, manifests("ours", old=False), take_over=True
    )
    assert await content(client, "ours") == await content(client, "theirs")
    assert list(map(unowned, tried)) == list(map(unowned, [configmap, secret, deployment]))
    assert configmap.data == {"kept": "1", "changed": "2", "another": "1"}
    assert secret.data == {"kept": b"1", "changed": b"2"}
    assert LAST_APPLIED not in configmap.metadata.annotations
    assert [c.name for c in deployment.spec.template.spec.containers] == ["app"]
    assert deployment.metadata.generation == 2
    again = await ktrio.apply_all(client, manifests("ours", old=False), take_over=True)
    assert again == [configmap, secret, deployment]


async def test_it_is_never_the_default_and_a_refusal_undoes_it(client, kubectl_apply):
    configmaps = client.resource("configmaps")
    await kubectl_apply(manifests("a", old=True)[:1])
    await configmaps.patch_merge("a", {"data": {"another": "1"}}, field_manager="another")
    clash = {"metadata": {"name": "a"}, "data": {"another": "2"}}
    for dry_run in (True, False):
        with pytest.raises(ktrio.Conflict, match='"another"'):
            await configmaps.apply(clash, take_over=True, dry_run=dry_run)
    with pytest.raises(ktrio.Conflict):
        await configmaps.apply({"metadata": {"name": "a", "resourceVersion": "1"}}, take_over=True)
    partial = await configmaps.apply({"metadata": {"name": "a"}, "data": {"mine": "1"}}, force=True)
    assert set(partial.data) == {"kept", "changed", "dropped", "another", "mine"}

    metadata = {"name": "a", "resourceVersion": partial.metadata.resource_version}
    whole = await configmaps.apply({"metadata": metadata, "data": {"kept": "2"}}, take_over=True)
    assert whole.data == {"kept": "2", "another": "1"}


async def test_a_dry_run_passes_what_only_kubectls_fields_make_invalid(client, kubectl_apply):
    old, new = (manifests("a", old=old)[2] for old in (True, False))
    for manifest, handler in [(old, "httpGet"), (new, "tcpSocket")]:
        (app, *_) = manifest["spec"]["template"]["spec"]["containers"]
        app["livenessProbe"] = {handler: {"port": 1}}
    await kubectl_apply([old])
    deployments = client.resource("deployments")
    tried = await deployments.apply(new, take_over=True, dry_run=True)
    assert unowned(tried) == unowned(await deployments.apply(new, take_over=True))


async def test_it_creates_what_is_absent_and_refuses_a_subresource(client):
    configmaps = client.resource("configmaps")
    assert (await configmaps.apply(manifests("a", old=True)[0], take_over=True)).metadata.uid
    with pytest.raises(ValueError, match="not for a subresource"):
        await configmaps.apply({"metadata": {"name": "a"}}, take_over=True, subresource="status")


def test_a_field_stays_in_a_set_that_gains_its_children():
    assert union({"f:a": {}}, {"f:a": {"f:b": {}}}) == {"f:a": {".": {}, "f:b": {}}}
