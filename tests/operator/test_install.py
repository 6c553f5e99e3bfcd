"""The order of an upgrade, on a cluster whose Deployments roll out."""

import ktrio
from ktrio._operator._install import install
from ktrio.models.core_v1 import ConfigMap
from ktrio.webhooks import Webhooks

CONFIGURATION = "ValidatingWebhookConfiguration upgraded"


def release(client, *names):
    hooks = Webhooks()
    for name in names:
        hooks.validate(ConfigMap, print, name=name, object_selector={"nobody": "has-this"})
    operator = ktrio.Operator("upgraded", webhooks=hooks if names else None)
    return operator.manifests(image=f"app:{len(names)}", namespace=client.namespace, replicas=1)


async def test_a_hook_is_in_force_only_while_every_pod_serves_it(node_client):
    async def upgrade(*names):
        """What happened to the configuration before the pods were ready, and after."""
        told = []
        objects = release(node_client, *names)
        await install(node_client, "upgraded", objects, dry_run=False, wait=True, tell=told.append)
        ready = next(
            i
            for i, n in enumerate(told)
            if str(n).endswith("upgraded is ready") and n.kind == "Deployment"
        )
        return [
            [news.action for news in part if str(news).endswith(CONFIGURATION)]
            for part in (told[:ready], told[ready:])
        ]

    assert await upgrade("a") == [["create"], []]
    assert await upgrade("a", "b") == [["unchanged"], ["update"]]
    assert await upgrade() == [["update"], ["delete"]]
    await ktrio.undeploy(node_client, "upgraded")


async def test_a_dry_run_makes_no_namespace(cluster, client):
    told, absent = [], f"{client.namespace}-absent"
    async with ktrio.connect(cluster.kubeconfig, namespace=absent) as other:
        objects = release(other, "a")
        await install(other, "upgraded", objects, dry_run=True, wait=True, tell=told.append)
    assert [(news.action, news.kind) for news in told][:2] == [
        ("create", "Namespace"),
        ("create", "ServiceAccount"),
    ]
    assert await client.resource("namespaces").get_or_none(absent) is None
