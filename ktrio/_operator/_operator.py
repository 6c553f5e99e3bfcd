"""`Operator`: a whole operator as one value, from which the rest follows."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, NoReturn

import attrs
import trio

from ktrio._client import Client, check_segment
from ktrio._core import Notice, check_callable, check_count, check_plain_function, check_type
from ktrio._operator._blueprint import Blueprint, Rule, plain_rule
from ktrio._operator._declaration import Controller, check_side_by_side, listed
from ktrio._operator._manifests import Installation, as_models
from ktrio._operator._rights import as_rules, needed_rights
from ktrio._operator._running import Replica
from ktrio.models import Resource

if TYPE_CHECKING:
    from ktrio.webhooks import Webhooks

# Short enough for the suffixes of its Leases and Pods, and a valid name for a Service.
_NAME = r"[a-z]([-a-z0-9]{0,45}[a-z0-9])?"
_MAX_SHARDS = 256


@attrs.frozen
class Operator:
    """A whole operator. Making it does no I/O."""

    name: str
    """Names its ServiceAccount, Leases and other objects, and is the default field manager."""
    controllers: Sequence[Controller[Any]] = attrs.field(default=(), kw_only=True)
    """What it reconciles."""
    crds: Sequence[type[Resource] | tuple[type[Resource], ...] | Resource] = attrs.field(
        default=(), kw_only=True
    )
    """The kinds that it defines: a class, a tuple of one kind's versions, or a finished CRD."""
    webhooks: "Webhooks | None" = attrs.field(default=None, kw_only=True)
    """Its admission and conversion webhooks."""
    lifespan: Callable[[Client], AbstractAsyncContextManager[object]] | None = attrs.field(
        default=None, kw_only=True
    )
    """Given the client, an async context manager round all calls. It yields `context.state`."""
    rules: Sequence[Mapping[str, Any] | Any] = attrs.field(default=(), kw_only=True)
    """The RBAC rules for what is done through `context.client`, as `PolicyRule`s or dicts."""
    namespaces: Sequence[str] | None = attrs.field(default=None, kw_only=True)
    """The namespaces that it watches; by default all."""
    shards: int = attrs.field(default=1, kw_only=True)
    """Into how many buckets the objects fall. Replicas divide the buckets, so one is one leader."""

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(_NAME, self.name)):
            raise ValueError(
                "an operator's name is up to 47 lower-case letters, digits and '-', "
                f"such as 'database-operator', not {self.name!r}"
            )
        for option in ("controllers", "crds", "rules", "namespaces"):
            if (values := getattr(self, option)) is not None or option != "namespaces":
                object.__setattr__(self, option, listed(option)(values))
        check_callable("lifespan", self.lifespan, optional=True)
        check_count("shards", self.shards)
        if self.shards > _MAX_SHARDS:
            raise ValueError(f"shards must be at most {_MAX_SHARDS}, since each renews a Lease")
        if self.namespaces is not None and not self.namespaces:
            raise ValueError("namespaces is empty; for all of them, leave it out")
        for namespace in self.namespaces or ():
            check_segment("namespace", namespace)
        for controller in self.controllers:
            check_type("each of controllers", controller, Controller)
        check_side_by_side(self.controllers, self.name)
        _blueprint_of(self).check()

    async def run(
        self,
        client: Client,
        *,
        on_notice: Callable[[Notice], object] | None = None,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        """Run its controllers as one replica, until cancelled. It serves and installs nothing.

        With `nursery.start`, it reports started once its caches have synced, also on a standby.

        Args:
            client: The cluster. The Leases are in its namespace.
            on_notice: A plain function that is told what the controllers, watches and Leases do.
        """
        check_type("client", client, Client)
        check_plain_function("on_notice", on_notice, optional=True)
        replica = Replica(
            name=self.name,
            controllers=self.controllers,
            namespaces=self.namespaces,
            shards=self.shards,
            lifespan=self.lifespan,
            on_notice=on_notice,
        )
        await replica.run(client, task_status)

    def manifests(
        self,
        *,
        image: str,
        namespace: str,
        replicas: int = 2,
        tls_secret: str | None = None,
        ca_bundle: bytes | None = None,
        cert_manager: str | None = None,
    ) -> list[Resource]:
        """The objects that install it, as models. They hold no key, and are the same on every run.

        They are its CRDs, a ServiceAccount with the least RBAC, a Service, a Deployment and its
        disruption budget, and the webhook configurations. This does no I/O.

        Args:
            image: An image whose entry point calls `main`.
            namespace: Where it runs. The Namespace itself is not among the objects.
            replicas: How many pods run.
            tls_secret: A Secret there with `tls.crt` and `tls.key` for the webhooks, which the pods
                mount. Without it, the replicas make and renew their own.
            ca_bundle: With `tls_secret`: the PEM of the authority that signed its certificate.
            cert_manager: Or cert-manager's Certificate for that Secret, as `"namespace/name"`.
        """
        installation = Installation(
            blueprint=_blueprint_of(self),
            image=image,
            namespace=namespace,
            replicas=replicas,
            tls_secret=tls_secret,
            ca_bundle=ca_bundle,
            cert_manager=cert_manager,
        )
        return installation.objects()

    def main(
        self,
        argv: Sequence[str] | None = None,
        *,
        edit: Callable[[list[Any]], object] | None = None,
    ) -> NoReturn:
        """Be its command line, and exit. The commands are `run`, `manifests` and `install`.

        `run` needs the extra `operator`. Call this in the main thread.

        Args:
            argv: The arguments; by default the program's.
            edit: Gets the list of manifests before they are printed or installed, and changes it
                in place: to give the pod a variable or more memory, say.
        """
        from ktrio._operator._command import Command  # which a replica in a test does not need

        check_plain_function("edit", edit, optional=True)
        command = Command(
            blueprint=_blueprint_of(self), operate=self.run, manifests=self.manifests, edit=edit
        )
        raise SystemExit(command.main(argv))


def _blueprint_of(operator: Operator) -> Blueprint:
    return Blueprint(
        name=operator.name,
        controllers=operator.controllers,
        crds=operator.crds,
        webhooks=operator.webhooks,
        rules=[plain_rule(rule) for rule in operator.rules],
        namespaces=operator.namespaces,
    )


def granted_rules(operator: Operator, namespace: str) -> dict[str | None, list[Rule]]:
    """What its manifests for `namespace` grant: by namespace, and under `None` everywhere."""
    return as_rules(needed_rights(_blueprint_of(operator), namespace, certificates=True))


def definitions_of(operator: Operator) -> list[Resource]:
    """Its CRDs. One that its webhooks convert points at a Service that does not exist."""
    return as_models(_blueprint_of(operator).definitions())
