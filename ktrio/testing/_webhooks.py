"""Serve a user's webhooks, and put them in force on a real API server.

The server takes up a new configuration a moment after storing it. So each change is followed by
dry runs, which reach none of the user's functions, until its effect shows.
"""

import tempfile
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import trio

from ktrio._client import Client, connect
from ktrio._config import Config, load_config
from ktrio._core import ApiError, Invalid, NotFound, check_type, open_hidden_nursery
from ktrio._crd import WebhookAddress, client_config
from ktrio._serve import Receive, Request, Response, Scope, Send, answer, serve
from ktrio.models import to_dict
from ktrio.testing._errors import ClusterError, needs_extra
from ktrio.testing._ports import HOST
from ktrio.webhooks import Webhooks

with needs_extra():
    import trustme

_TIMEOUT = 60
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_DRY_RUN = {"dryRun": "All"}
# Marks our dry run's conversion. Another server may be converting meanwhile, to fill its cache.
_MARK = "ktrio.test/canary"
# Kinds to make dry runs of, with the least that each must hold. The first with no hook is used.
_CANARIES: list[tuple[str, str, dict[str, Any]]] = [
    ("node.k8s.io", "runtimeclasses", {"handler": "none"}),
    ("scheduling.k8s.io", "priorityclasses", {}),
    ("rbac.authorization.k8s.io", "clusterroles", {}),
]


@asynccontextmanager
async def serve_webhooks(
    kubeconfig: Path, hooks: Webhooks, servers: Callable[[], list[str]] = list
) -> AsyncIterator[None]:
    """What `Cluster.webhooks` does. `servers` gives the URLs behind a balancer, if there is one."""
    check_type("hooks", hooks, Webhooks)
    app, authority = _App(hooks), trustme.CA()
    with tempfile.TemporaryDirectory(prefix="ktrio-webhooks-") as folder:
        issued = authority.issue_cert(HOST)
        issued.cert_chain_pems[0].write_to_path(f"{folder}/tls.crt")
        issued.private_key_pem.write_to_path(f"{folder}/tls.key")
        async with open_hidden_nursery() as nursery:
            port = await nursery.start(partial(serve, app, host=HOST, port=0, cert_dir=folder))
            address = WebhookAddress(
                url=f"https://{HOST}:{port}", ca_bundle=authority.cert_pem.bytes()
            )
            registry = _Registry(load_config(kubeconfig), servers, app, address)
            try:
                await registry.register(hooks)
                yield
            finally:
                # However the block ends, or every later test would meet a dead webhook.
                with trio.CancelScope(shield=True):
                    await registry.withdraw()
            nursery.cancel_scope.cancel()


class _App:
    """The user's application, and what the dry runs need beside it."""

    def __init__(self, hooks: Webhooks) -> None:
        self._hooks = hooks
        #: The CRDs for which a dry run's conversion has come.
        self.converted: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match scope.get("path", "").split("/"):
            case ["", "canary"]:
                return await answer(self._refuse, scope, receive, send)
            case ["", crd, "convert"]:
                scope = {**scope, "root_path": f"/{crd}"}
                receive = partial(self._look_for_mark, receive, crd, bytearray())
        await self._hooks(scope, receive, send)

    async def _look_for_mark(
        self, receive: Receive, crd: str, body: bytearray
    ) -> MutableMapping[str, Any]:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body") and _MARK.encode() in body:
            self.converted.add(crd)
        return message

    async def _refuse(self, request: Request) -> Response:
        await request.read(1 << 20)
        return Response(400, b"")


class _Registry:
    """Changes the server's configuration, and remembers how to undo that."""

    def __init__(
        self, config: Config, servers: Callable[[], list[str]], app: _App, address: WebhookAddress
    ) -> None:
        self._config = config
        self._servers = servers
        self._app = app
        self._address = address
        self._name = f"ktrio-test-{uuid.uuid4().hex[:12]}"
        self._undo: list[Callable[[Client], Awaitable[None]]] = []

    async def register(self, hooks: Webhooks) -> None:
        configurations = hooks.configurations(self._name, self._address)
        rules = [rule for c in configurations for webhook in c.webhooks for rule in webhook.rules]
        hooked = {plural for rule in rules for plural in rule.resources}
        canary = next((c for c in _CANARIES if c[1] not in hooked), _CANARIES[0])
        async with connect(self._config) as client:
            # Conversion first, as its dry runs are of kinds that may have admission hooks.
            for crd in hooks.converted_crds:
                await self._add_conversion(client, crd)
            for configuration in configurations:
                if configuration.webhooks:
                    await self._add_admission(client, to_dict(configuration), *canary)

    async def withdraw(self) -> None:
        async with connect(self._config) as client, AsyncExitStack() as stack:
            for undo in self._undo:
                stack.push_async_callback(undo, client)

    async def _add_admission(
        self,
        client: Client,
        configuration: dict[str, Any],
        group: str,
        plural: str,
        body: dict[str, Any],
    ) -> None:
        """The configuration gets one more webhook, which fails a dry run that only it matches."""
        kind = configuration["kind"].lower()
        name, labels = f"{self._name}.{kind}.canary", {self._name: kind}
        rule = {"apiGroups": [group], "apiVersions": ["v1"], "resources": [plural]}
        canary = {
            "name": name,
            "clientConfig": client_config(self._address, "/canary"),
            "rules": [rule | {"operations": ["CREATE"]}],
            "objectSelector": {"matchLabels": labels},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        configuration["webhooks"].append(canary)

        async def in_force(client: Client) -> bool:
            obj = body | {"metadata": {"name": self._name, "labels": labels}}
            try:
                await client.raw("POST", f"/apis/{group}/v1/{plural}", params=_DRY_RUN, json=obj)
            except ApiError as error:
                if name not in str(error):
                    raise
                return True
            return False

        async def undo(client: Client) -> None:
            with suppress(NotFound):
                await client.raw("DELETE", f"{_ADMISSION}/{kind}s/{self._name}")
            await self._wait_until(in_force, False, "drop the webhooks")

        self._undo.append(undo)
        await client.raw("POST", f"{_ADMISSION}/{kind}s", json=configuration)
        await self._wait_until(in_force, True, "take up the webhooks")

    async def _add_conversion(self, client: Client, name: str) -> None:
        try:
            before = (await client.raw("GET", f"{_CRDS}/{name}")).json()
        except NotFound:
            raise ValueError(f"the hooks convert {name}: create its CRD first") from None
        spec = before["spec"]
        if len(spec["versions"]) < 2:
            raise ValueError(f"the hooks convert {name}, but its CRD has only one version")

        async def in_force(client: Client) -> bool:
            self._app.converted.discard(name)
            with suppress(Invalid, NotFound):  # the schema's verdict; a CRD that is new, or gone
                await self._provoke_conversion(client, spec)
            return name in self._app.converted

        async def set_conversion(client: Client, value: object) -> Any:
            patch = [{"op": "add", "path": "/spec/conversion", "value": value}]
            return await client.resource("customresourcedefinitions").patch_json(name, patch)

        async def undo(client: Client) -> None:
            with suppress(NotFound):
                restored = await set_conversion(client, spec["conversion"])
                # Our two writes took over the conversion, which its own manager could then not
                # drop. If they were the only ones, the owners are put back too.
                if restored.metadata.generation == before["metadata"]["generation"] + 2:
                    owners = {"managedFields": before["metadata"].get("managedFields")}
                    crds = client.resource("customresourcedefinitions")
                    await crds.patch_merge(name, {"metadata": owners})
                await self._wait_until(in_force, False, f"stop converting {name}")

        self._undo.append(undo)
        config = client_config(self._address, f"/{name}/convert")
        webhook = {"clientConfig": config, "conversionReviewVersions": ["v1"]}
        await set_conversion(client, {"strategy": "Webhook", "webhook": webhook})
        await self._wait_until(in_force, True, f"start converting {name}")

    async def _provoke_conversion(self, client: Client, spec: dict[str, Any]) -> None:
        """A field's owner of another version makes the server convert, before any validation."""
        versions = sorted(spec["versions"], key=lambda version: not version["served"])
        ours, theirs = (f"{spec['group']}/{version['name']}" for version in versions[:2])
        owner = {
            "manager": self._name,
            "operation": "Update",
            "apiVersion": theirs,
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:labels": {}}},
        }
        # With no name, it is an empty object, which no function is called for.
        obj = {
            "apiVersion": ours,
            "kind": spec["names"]["kind"],
            "metadata": {"managedFields": [owner], "finalizers": [_MARK]},
        }
        scope = "/namespaces/default" if spec["scope"] == "Namespaced" else ""
        path = f"/apis/{ours}{scope}/{spec['names']['plural']}"
        await client.raw("POST", path, params=_DRY_RUN, json=obj)

    async def _wait_until(
        self, ask: Callable[[Client], Awaitable[bool]], wanted: bool, what: str
    ) -> None:
        with trio.move_on_after(_TIMEOUT):
            for url in self._servers() or [self._config.server]:  # each has a cache of its own
                async with connect(attrs.evolve(self._config, server=url)) as client:
                    while await ask(client) != wanted:  # noqa: ASYNC110 (the server tells nobody)
                        await trio.sleep(0.02)
            return
        raise ClusterError(f"the API server did not {what} in {_TIMEOUT} s")
