"""Apply a Deployment, change it safely, scale it and delete it."""

import trio

import ktrio
from ktrio.models.apps_v1 import Deployment, DeploymentSpec
from ktrio.models.core_v1 import Container, PodSpec, PodTemplateSpec
from ktrio.models.meta_v1 import LabelSelector, ObjectMeta

LABELS = {"app": "ktrio-example"}
WEB = Deployment(
    metadata=ObjectMeta(name="ktrio-example"),
    spec=DeploymentSpec(
        selector=LabelSelector(match_labels=LABELS),
        template=PodTemplateSpec(
            metadata=ObjectMeta(labels=LABELS),
            spec=PodSpec(containers=[Container(name="web", image="nginx:1.27")]),
        ),
    ),
)


def upgrade(deployment: Deployment) -> None:
    deployment.spec.template.spec.containers[0].image = "nginx:1.28"


async def main() -> None:
    async with ktrio.connect(field_manager="writing-example") as client:
        deployments = client.resource(Deployment)
        name = (await deployments.apply(WEB)).metadata.name
        web = await deployments.update(name, upgrade)
        scale = await deployments.patch_merge(name, {"spec": {"replicas": 3}}, subresource="scale")
        print(web.spec.template.spec.containers[0].image, scale.spec.replicas)
        await deployments.delete(web)


trio.run(main)
