"""With Kubernetes' own controllers, which the explorer can only wait for."""

from ktrio.models.apps_v1 import Deployment
from tests.explorer.support import controller, define_things, diverged, specs


async def test_a_rollout_that_is_never_repaired_is_found(node_cluster, node_client):
    async def reconcile(thing, client):
        deployments, labels = client.resource(Deployment), {"app": "a"}
        found = await deployments.get_or_none("a")
        if found and found.status.unavailable_replicas:
            return
        pod = {"containers": [{"name": "app", "image": "app"}]}
        if thing.spec.config == "bad":
            pod["nodeSelector"] = {"disk": "none"}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        await deployments.apply({"metadata": {"name": "a"}, "spec": spec})

    await define_things(node_client)
    operator, workload = controller(reconcile), specs({"config": "good"}, {"config": "bad"})
    (failure,) = (await diverged(node_cluster, operator, workload, replay="step 2: undo")).failures
    assert 'spec.template.spec.nodeSelector.disk is "none", not absent' in failure.difference
