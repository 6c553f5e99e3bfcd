"""The operator of Sites in kopf, with async handlers and an async client."""

import os
import sys
from datetime import UTC, datetime

from tests.bench import sites
from tests.bench.workers.progress import open_progress


def run(namespace, count, file):
    sys.modules["kubernetes"] = None  # kopf would load this other peer, and pay for its memory
    import kopf
    from kubernetes_asyncio import client, config

    kind = sites.GROUP, sites.VERSION, sites.PLURAL

    @kopf.on.startup()
    async def connect(memo, **_):
        await config.load_kube_config(os.environ["KUBECONFIG"])
        memo.session = client.ApiClient()
        core, apps = client.CoreV1Api(memo.session), client.AppsV1Api(memo.session)
        memo.patch = {
            "ConfigMap": core.patch_namespaced_config_map,
            "Service": core.patch_namespaced_service,
            "Deployment": apps.patch_namespaced_deployment,
        }

    @kopf.on.cleanup()
    async def disconnect(memo, **_):
        await memo.session.close()

    @kopf.on.create(*kind)
    @kopf.on.update(*kind)
    @kopf.on.resume(*kind)
    async def reconcile(body, name, meta, spec, status, patch, memo, **_):
        for child in sites.children_of(name, spec):
            kopf.adopt(child)
            await memo.patch[child["kind"]](
                name,
                namespace,
                child,
                field_manager="sites",
                force=True,
                _content_type="application/apply-patch+yaml",
            )
        if status.get("observedGeneration") != meta["generation"]:
            seen = {"observedGeneration": meta["generation"]}
            ready = {"type": "Ready", "status": "True", "reason": "Reconciled", "message": ""}
            ready["lastTransitionTime"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            patch.status.update(seen, host=f"{name}.{namespace}.svc", conditions=[ready | seen])
            kopf.info(body, reason="Reconciled")
        note(name)

    kopf.configure()
    with open_progress(file) as note:
        kopf.run(standalone=True, namespaces=[namespace])
