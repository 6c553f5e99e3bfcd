"""Runs PostgreSQL for each Database, and keeps a bucket for its backups outside the cluster.

python database_operator.py install --image example.com/database-operator:1 -n db-system
"""

import hashlib
import logging
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import ktrio
from ktrio.models.apps_v1 import StatefulSet
from ktrio.models.core_v1 import ConfigMap, PersistentVolumeClaim, Secret, Service
from ktrio.models.meta_v1 import Condition
from ktrio.webhooks import Denied, Review, Webhooks

DEFAULT_VERSION = 17


class DatabaseSpec(ktrio.Model):
    version: int | None = ktrio.field(default=None, minimum=14, column="Version")
    """The major version of PostgreSQL. It cannot be changed."""
    storage_gib: int = ktrio.field(default=1, minimum=1)
    """The size of its volume. It cannot be changed."""
    max_connections: int = ktrio.field(default=100, minimum=10)


class DatabaseStatus(ktrio.Model):
    bucket: str | None = None
    """Where its backups go. It is deleted with the Database."""
    observed_generation: int | None = None
    conditions: list[Condition] = ktrio.field()


class Database(ktrio.Resource, api_version="db.example.com/v1"):
    """A PostgreSQL server. Its Service, and the Secret with its password, have its name."""

    spec: DatabaseSpec = ktrio.field()
    status: DatabaseStatus = ktrio.field()


class Cloud:
    """A stand-in for your provider's client. Both of its calls are safe to repeat."""

    def __init__(self) -> None:
        self.buckets: set[str] = set()

    async def ensure_bucket(self, name: str) -> None:
        logging.info("cloud: making the bucket %s", name)
        self.buckets.add(name)

    async def delete_bucket(self, name: str) -> None:
        logging.info("cloud: deleting the bucket %s", name)
        self.buckets.discard(name)


@asynccontextmanager
async def open_cloud(client: ktrio.Client) -> AsyncIterator[Cloud]:
    yield Cloud()


def bucket_of(db: Database) -> str:
    # From the uid, so that it is found again after a crash that left it out of the status, and so
    # that a later Database of the same name never gets this one's backups.
    return f"backups-{db.metadata.uid}"


async def reconcile(db: Database, context: ktrio.Context) -> None:
    if db.status.bucket != bucket_of(db):
        await context.state.ensure_bucket(bucket_of(db))
        db.status.bucket = bucket_of(db)

    site = await context.get(ConfigMap, "postgres-defaults", namespace=context.client.namespace)
    defaults = site.data.get("postgresql.conf", "") if site else ""
    config = f"{defaults}\nlisten_addresses = '*'\nmax_connections = {db.spec.max_connections}\n"

    children, named = context.children, {"metadata": {"name": db.metadata.name}}
    password = {"password": secrets.token_urlsafe(24)}
    await children.ensure({"kind": "Secret", **named, "stringData": password})
    # The claim is the Database's own, so the data outlives the StatefulSet, and goes with it alone.
    size = {"requests": {"storage": f"{db.spec.storage_gib}Gi"}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": size}
    await children.ensure({"kind": "PersistentVolumeClaim", **named, "spec": claim})
    await children.apply({"kind": "ConfigMap", **named, "data": {"postgresql.conf": config}})
    service = {"clusterIP": "None", "selector": labels_of(db), "ports": [{"port": 5432}]}
    await children.apply({"kind": "Service", **named, "spec": service})
    server = await children.apply({"kind": "StatefulSet", **named, "spec": server_spec(db, config)})
    children.prune()

    if not ktrio.conditions.rollout_complete()(server):
        raise ktrio.Later(reason="Starting", message="its pod is not ready yet")


async def cleanup(db: Database, context: ktrio.Context) -> None:
    await context.state.delete_bucket(bucket_of(db))  # Kubernetes deletes the children


def labels_of(db: Database) -> dict[str, str]:
    return {"db.example.com/database": db.metadata.name}


def server_spec(db: Database, config: str) -> dict[str, Any]:
    name = db.metadata.name
    password = {"secretKeyRef": {"name": name, "key": "password"}}
    container = {
        "name": "postgres",
        "image": f"postgres:{db.spec.version or DEFAULT_VERSION}",
        "args": ["-c", "config_file=/config/postgresql.conf"],
        "env": [
            {"name": "PGDATA", "value": "/data/postgres"},
            {"name": "POSTGRES_PASSWORD", "valueFrom": password},
        ],
        "readinessProbe": {"tcpSocket": {"port": 5432}},
        "volumeMounts": [{"name": each, "mountPath": f"/{each}"} for each in ("config", "data")],
    }
    volumes = [
        {"name": "config", "configMap": {"name": name}},
        {"name": "data", "persistentVolumeClaim": {"claimName": name}},
    ]
    # A new digest is a new template, so a change to the ConfigMap rolls the pod.
    digest = {"db.example.com/config": hashlib.sha256(config.encode()).hexdigest()}
    return {
        "serviceName": name,
        "selector": {"matchLabels": labels_of(db)},
        "template": {
            "metadata": {"labels": labels_of(db), "annotations": digest},
            "spec": {"containers": [container], "volumes": volumes},
        },
    }


def pin_version(review: Review[Database]) -> None:
    """Or a release with a newer default would start a server that cannot read the data."""
    spec, old = review.object.spec, review.old_object
    spec.version = spec.version or (old.spec.version if old else None) or DEFAULT_VERSION


def check(review: Review[Database]) -> None:
    new, old = review.object, review.old_object
    if old is None:
        if not re.fullmatch(r"[a-z][-a-z0-9]{0,51}", new.metadata.name):
            raise Denied("the name must suit a Service: a letter first, no dot, 52 at most")
    elif new.spec.version != (old.spec.version or DEFAULT_VERSION):
        raise Denied("spec.version cannot change: restore a backup into a new Database")
    elif new.spec.storage_gib != old.spec.storage_gib:
        raise Denied("spec.storageGib cannot change: restore a backup into a new Database")


hooks = Webhooks()
hooks.mutate(Database, pin_version)
hooks.validate(Database, check)

dbs = ktrio.Controller(
    Database,
    reconcile,
    owns=[Secret, PersistentVolumeClaim, ConfigMap, Service, StatefulSet],
    reads=[ConfigMap],
    finalizer="db.example.com/bucket",
    cleanup=cleanup,
)
operator = ktrio.Operator(
    "database-operator", controllers=[dbs], crds=[Database], webhooks=hooks, lifespan=open_cloud
)

if __name__ == "__main__":
    operator.main()
