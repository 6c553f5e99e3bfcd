"""The webhooks' certificates, as a real API server meets them."""

import itertools
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import pytest
import trio
import trustme

import ktrio
from ktrio._core import first_error
from ktrio._operator import _certificates
from ktrio._operator._authority import Certificates
from ktrio._operator._operator import _blueprint_of
from ktrio._serve import run_server
from ktrio.models.admissionregistration_v1 import MutatingWebhookConfiguration
from ktrio.models.core_v1 import ConfigMap, Secret
from ktrio.webhooks import Webhooks
from tests.controller.support import PATIENCE, ROOT, eventually, running
from tests.operator.guard import guard, stamp
from tests.operator.installing import PYTHON, free_port, kubeconfig_of, to_loopback, until_ready


@pytest.fixture
async def name(client):
    """Of an operator, which is uninstalled after the test."""
    name = f"guard-{client.namespace}"[:47]
    yield name
    with trio.CancelScope(shield=True):
        await ktrio.undeploy(client, name, prune_data=True)


async def install(client, operator, port, **options):
    objects = operator.manifests(image="guard:1", namespace=client.namespace, **options)
    to_loopback(objects, port)
    await ktrio.deploy(client, objects, name=operator.name, wait=False)


async def ask(client, name):
    """Whether the hook saw a request."""
    asked = {"metadata": {"name": "asked", "labels": {name: "yes"}}}
    return (await client.resource(ConfigMap).create(asked, dry_run=True)).data == {"seen": "yes"}


async def until_answered(client, name):
    async def answered():
        with suppress(ktrio.ServerError):
            return await ask(client, name)

    await eventually(answered)


async def until_stored(client, name, condition):
    def holds(secret):
        return secret and (stored := Certificates.read(secret.data)) and condition(stored)

    with trio.fail_after(PATIENCE):
        secret = await ktrio.wait_for(client.resource(Secret), f"{name}-certificates", holds)
    return Certificates.read(secret.data)


class Balancer:
    """A Service: each connection goes to the next replica, and is dropped after one call."""

    def __init__(self, ports):
        self.ports, self.calls = ports, dict.fromkeys(ports, 0)
        self._turns, self._open = itertools.count(), set()

    async def serve(self, front):
        port = self.ports[next(self._turns) % len(self.ports)]
        self.calls[port] += 1
        with trio.CancelScope() as scope, suppress(OSError):
            self._open.add(scope)
            back = await trio.open_tcp_stream("127.0.0.1", port)
            async with back, trio.open_nursery() as nursery:
                nursery.start_soon(self._copy, front, back, scope)
                nursery.start_soon(self._copy, back, front, scope)

    async def _copy(self, source, target, scope):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                await target.send_all(data)
        scope.cancel()

    async def hang_up(self):
        """So that the next call meets a certificate again."""
        while self._open:
            self._open.pop().cancel()
        await trio.sleep(0.05)


async def record(collection, history):
    async with ktrio.watch(collection) as events:
        async for event in events:
            history[int(event.object.metadata.resource_version)] = event.object


def check_overlap(history):
    """A request meets a gap of milliseconds only by chance, so every write is looked at too."""
    bundle, signers = None, []
    for _, obj in sorted(history.items()):  # both kinds are in one etcd
        if isinstance(obj, Secret):
            signers.append(Certificates.read(obj.data))
        else:
            bundle = obj.webhooks[0].client_config.ca_bundle
        # A replica may be one write behind.
        assert bundle is None or all(each.is_trusted_by(bundle) for each in signers[-2:])
    assert len({each.authority.certificate for each in signers}) >= 2


async def test_two_replicas_renew_and_replace_with_no_refusal(cluster, client, name, tmp_path):
    ports = free_port(), free_port()
    balancer, refusals, answers, history = Balancer([*ports]), [], [], {}

    asking = trio.CancelScope()

    async def keep_asking():
        with asking:
            while True:
                try:
                    answers.append(await ask(client, name))
                except ktrio.ServerError as error:
                    refusals.append(str(error))
                await balancer.hang_up()

    async def more_answers():
        wanted = len(answers) + 4

        async def came():
            return len(answers) >= wanted

        await eventually(came)

    async with AsyncExitStack() as stack:
        nursery = await stack.enter_async_context(trio.open_nursery())
        [front] = await nursery.start(partial(trio.serve_tcp, balancer.serve, 0, host="127.0.0.1"))
        await install(client, guard(name), front.socket.getsockname()[1])
        kubeconfig = await kubeconfig_of(name, cluster, client, tmp_path)
        replicas = {}
        for port in ports:
            flags = f"--webhooks-port={port}", f"--probes-port={(probes := free_port())}"
            command = (
                *PYTHON,
                "-m",
                "tests.operator.guard",
                name,
                "run",
                *flags,
                "--shutdown-delay=0.1",
            )
            started = running(*command, kubeconfig=kubeconfig, cwd=ROOT)
            replicas[probes] = await stack.enter_async_context(started)
        for probes, replica in replicas.items():
            await until_ready(replica, probes)
        await until_answered(client, name)
        nursery.start_soon(keep_asking)
        secret = client.resource(Secret).with_name(f"{name}-certificates")
        for collection in (secret, client.resource(MutatingWebhookConfiguration).with_name(name)):
            nursery.start_soon(record, collection, history)

        async def renewal():
            """However slow the start was, a whole round comes after it."""
            before = await until_stored(client, name, lambda now: not now.next and not now.former)
            served = before.serving.certificate
            after = await until_stored(client, name, lambda now: now.serving.certificate != served)
            return after.authority.certificate == before.authority.certificate and before

        first = await eventually(renewal)
        old = first.authority.certificate
        await until_stored(client, name, lambda now: now.next)
        assert all(balancer.calls.values())
        balancer.ports.pop()
        replica.kill()

        second = await until_stored(client, name, lambda now: now.authority.certificate != old)
        assert list(second.former) == [old]
        await more_answers()
        last = await until_stored(client, name, lambda now: old not in now.former)
        with trio.fail_after(PATIENCE):
            await ktrio.wait_for(
                client.resource(MutatingWebhookConfiguration),
                name,
                lambda now: not first.is_trusted_by(now.webhooks[0].client_config.ca_bundle),
            )
        assert last.authority.certificate != old
        await more_answers()
        asking.cancel()
        survivor, _ = replicas.values()
        survivor.terminate()
        with trio.fail_after(PATIENCE):
            assert await survivor.wait() == 0
        nursery.cancel_scope.cancel()
    check_overlap(history)
    assert all(answers)
    # The call that the killed replica had may fail, as may one that meets a hang-up.
    assert not [text for text in refusals if "x509" in text or "tls:" in text]
    assert len(refusals) < len(answers) / 4, refusals


@asynccontextmanager
async def serving(client, operator, port):
    keeper = _certificates.Keeper(client, _blueprint_of(operator))
    with first_error():
        async with trio.open_nursery() as nursery:
            await nursery.start(keeper.run, lambda notice: None)
            options = {"host": "127.0.0.1", "tls": keeper.context, "grace_period": 0}
            await nursery.start(partial(run_server, operator.webhooks, port=port, **options))
            yield keeper
            nursery.cancel_scope.cancel()


async def bundle_of(client, name):
    configuration = await client.resource(MutatingWebhookConfiguration).get(name)
    return configuration.webhooks[0].client_config.ca_bundle


async def test_an_erased_bundle_comes_back(client, name):
    await install(client, guard(name), port := free_port())
    async with serving(client, guard(name), port):
        await until_answered(client, name)
        before = await bundle_of(client, name)
        erase = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
        await client.resource(MutatingWebhookConfiguration).patch_json(name, erase)
        assert await eventually(partial(bundle_of, client, name)) == before


@pytest.mark.parametrize("loss", ["deleted", "damaged"])
async def test_a_lost_secret_is_replaced_in_steps(client, name, loss, monkeypatch):
    monkeypatch.setattr(_certificates, "SCHEDULE", _certificates.Schedule(settle=0.5, pause=0.1))
    await install(client, guard(name), port := free_port())
    async with serving(client, guard(name), port):
        first = await until_stored(client, name, bool)
        if loss == "deleted":
            await client.resource(Secret).delete(f"{name}-certificates")
        else:
            damage = {"stringData": {"ca.key": "nonsense"}}
            await client.resource(Secret).patch_merge(f"{name}-certificates", damage)
        second = await until_stored(client, name, lambda now: now.former)
        assert list(second.former) == [first.authority.certificate]
        bundle = await bundle_of(client, name)
        assert first.is_trusted_by(bundle)
        assert second.is_trusted_by(bundle)
        await until_answered(client, name)


async def test_a_strangers_secret_is_left_alone(client, name):
    theirs = {"metadata": {"name": f"{name}-certificates"}, "stringData": {"tls.key": "theirs"}}
    before = await client.resource(Secret).create(theirs)
    with pytest.raises(ktrio.NotOwned, match="is not this operator's"):
        async with serving(client, guard(name), 0):
            pass
    assert await client.resource(Secret).get(f"{name}-certificates") == before


async def test_it_moves_to_certificates_of_ones_own_and_back(client, name):
    own, port = trustme.CA().cert_pem.bytes(), free_port()
    await install(client, guard(name), port)
    async with serving(client, guard(name), port):
        await until_answered(client, name)
    await install(client, guard(name), port, tls_secret="mine", ca_bundle=own)  # with no conflict
    await client.resource(Secret).delete(f"{name}-certificates")
    async with serving(client, guard(name), port):
        assert await bundle_of(client, name) == own  # as when a laptop runs it
        await install(client, guard(name), port)
        await until_answered(client, name)


async def test_a_replica_serves_the_certificate_that_it_is_given(cluster, client, name, tmp_path):
    authority, port, probes = trustme.CA(), free_port(), free_port()
    issued = authority.issue_cert(f"{name}.{client.namespace}.svc")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    issued.private_key_pem.write_to_path(tmp_path / "tls.key")
    await install(client, guard(name), port, tls_secret="x", ca_bundle=authority.cert_pem.bytes())
    kubeconfig = await kubeconfig_of(name, cluster, client, tmp_path)
    flags = f"--webhooks-port={port}", f"--probes-port={probes}", f"--cert-dir={tmp_path}"
    command = *PYTHON, "-m", "tests.operator.guard", name, "run", *flags
    async with running(*command, kubeconfig=kubeconfig, cwd=ROOT) as replica:
        await until_ready(replica, probes, "/readyz/webhooks")
        await until_answered(client, name)
    assert await client.resource(Secret).get_or_none(f"{name}-certificates") is None


async def test_a_webhook_at_a_url_gets_a_certificate_for_it(client, name):
    await install(client, guard(name), port := free_port())
    hook = (await client.resource(MutatingWebhookConfiguration).get(name)).webhooks[0]
    url = f"https://127.0.0.1:{port}{hook.client_config.service.path}"
    async with serving(client, guard(name), port) as keeper:
        before = keeper.context()
        patch = [{"op": "add", "path": "/webhooks/0/clientConfig", "value": {"url": url}}]
        await client.resource(MutatingWebhookConfiguration).patch_json(name, patch)
        stored = await until_stored(client, name, lambda now: now.covers(["127.0.0.1"]))

        async def is_served():
            return keeper.context() is not before

        await eventually(is_served)
        await until_answered(client, name)
        strict = ssl.create_default_context(cadata=stored.bundle.decode())
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        async with await trio.open_ssl_over_tcp_stream(
            "127.0.0.1", port, ssl_context=strict, https_compatible=True
        ) as stream:
            await stream.do_handshake()


@pytest.mark.needs_server(1, 28)
async def test_a_hook_on_secrets_does_not_lock_its_own_out(client, name):
    hooks = Webhooks()
    only_here = {"kubernetes.io/metadata.name": client.namespace}
    hooks.mutate(ConfigMap, stamp, object_selector={name: "yes"})
    hooks.validate(Secret, lambda review: None, operations=["CREATE"], namespace_selector=only_here)
    operator = ktrio.Operator(name, webhooks=hooks)
    await install(client, operator, port := free_port())

    async def is_in_force():
        try:
            await client.resource(Secret).create({"metadata": {"generateName": "x-"}}, dry_run=True)
        except ktrio.ServerError as error:
            return "failed calling webhook" in str(error)

    await eventually(is_in_force)
    with trio.fail_after(PATIENCE):
        async with serving(client, operator, port):
            await until_answered(client, name)


class Box(ktrio.Resource, api_version="certificates.example.com/v1"):
    size: int = 0


class OldBox(Box, api_version="certificates.example.com/v1beta1", kind="Box"):
    pass


async def test_a_conversion_is_trusted_and_can_be_dropped_later(client, name):
    hooks = Webhooks()
    hooks.convert(Box, OldBox, lambda box: OldBox(size=box.size + 1))
    hooks.convert(OldBox, Box, lambda box: Box(size=box.size - 1))
    operator = ktrio.Operator(name, crds=[(Box, OldBox)], webhooks=hooks)
    await install(client, operator, port := free_port())
    async with serving(client, operator, port):
        await client.resource(Box).create({"metadata": {"name": "a"}, "size": 1})

        async def converted():
            with suppress(ktrio.ServerError):
                return await client.resource(OldBox).get("a")

        assert (await eventually(converted)).size == 2
        await install(client, ktrio.Operator(name, crds=[Box]), port)
    crd = await client.resource("customresourcedefinitions").get("boxes.certificates.example.com")
    assert ktrio.to_dict(crd)["spec"]["conversion"] == {"strategy": "None"}
