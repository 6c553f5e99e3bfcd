"""The operator of Sites, as the tutorial teaches it."""

import signal

import trio

import ktrio
from ktrio.models import field
from ktrio.models.apps_v1 import Deployment, DeploymentSpec
from ktrio.models.core_v1 import (
    ConfigMap,
    ConfigMapEnvSource,
    Container,
    ContainerPort,
    EnvFromSource,
    PodSpec,
    PodTemplateSpec,
    Service,
    ServicePort,
    ServiceSpec,
)
from ktrio.models.meta_v1 import Condition, LabelSelector, ObjectMeta
from tests.bench import sites
from tests.bench.workers.progress import open_progress


class SiteSpec(ktrio.Model):
    image: str
    replicas: int
    title: str


class SiteStatus(ktrio.Model):
    host: str | None = None
    observed_generation: int | None = None
    conditions: list[Condition] = field()


class Site(ktrio.Resource, api_version=f"{sites.GROUP}/{sites.VERSION}"):
    spec: SiteSpec
    status: SiteStatus = field()


def _children_of(site):
    name, spec = site.metadata.name, site.spec
    metadata, labels = ObjectMeta(name=name), {"app": name}
    container = Container(
        name="web",
        image=spec.image,
        ports=[ContainerPort(container_port=8080)],
        env_from=[EnvFromSource(config_map_ref=ConfigMapEnvSource(name=name))],
    )
    pods = PodTemplateSpec(metadata=ObjectMeta(labels=labels), spec=PodSpec(containers=[container]))
    service = ServiceSpec(cluster_ip="None", selector=labels, ports=[ServicePort(port=8080)])
    selector = LabelSelector(match_labels=labels)
    workload = DeploymentSpec(replicas=spec.replicas, selector=selector, template=pods)
    return [
        ConfigMap(metadata=metadata, data={"TITLE": spec.title}),
        Service(metadata=metadata, spec=service),
        Deployment(metadata=metadata, spec=workload),
    ]


def run(namespace, count, file):
    async def reconcile(site, context):
        for child in _children_of(site):
            await context.children.apply(child)
        context.children.prune()
        site.status.host = f"{site.metadata.name}.{namespace}.svc"
        note(site.metadata.name)

    async def resyncs():
        with trio.open_signal_receiver(signal.SIGUSR1) as signals:
            async for _ in signals:
                for index in range(count):
                    yield ktrio.ObjectKey(namespace, sites.name_of(index))

    owns = [ConfigMap, Service, Deployment]
    controller = ktrio.Controller(Site, reconcile, owns=owns, triggers=resyncs())
    operator = ktrio.Operator("sites", controllers=[controller], namespaces=[namespace])
    with open_progress(file) as note:
        operator.main(["run", "-n", namespace])
