"""The public names. A released one is never taken away."""

import importlib
import subprocess
import sys

import pytest

PUBLIC = {
    "ktrio": """
        AlreadyExists ApiError ApiResource ApiWarning BadRequest CertificateError Children Client
        Collection Column Config ConfigError Conflict CredentialError DecodeError Event EventType
        ExecFailed ExecPlugin Expired Forbidden HasConditions Impersonation Informer Invalid
        KtrioError KubeconfigContext LeadershipLost LogLine Logs Manifest ManifestError Marker
        MarkerType MicroTime Model NotFound NotOwned Object ObjectKey ObjectList OidcLogin
        PodProcess Propagation Quantity QueueStatistics Resource ResourceType Retry Rule
        ServerError Subscription SubscriptionStatistics TooManyRequests TransportError
        Unauthorized UnknownResource WaitFailed Watch WatchStatistics WebhookAddress WorkQueue
        __version__ add_finalizer apply_all children conditions connect converter copy_from
        copy_to crd_for dispatch field forward_port from_dict generation_changed lead load_config
        load_contexts load_manifests logs notices open_attach open_exec open_informer open_port
        record_event related remove_finalizer run run_controller run_exec run_per_object serve
        set_condition set_owner to_dict wait_for watch
    """,
    "ktrio.models": """
        Column MicroTime Model Object Quantity Resource Rule WebhookAddress configure_converter
        crd_for field from_dict meta_v1 to_dict
    """,
    "ktrio.notices": """
        Advanced CacheLagging Connected ControllerNotice ControllerStarted ControllerStopped
        Deposed Disconnected Elected ElectionNotice ElectionStarted ElectionStopped Expired
        Following GaveUp LeaseFailed Listing LogEnded LogGap LogNotice LogQueued LogRetrying
        LogStarted Notice Reconciled Retrying Spinning Started Stopped Synced TaskStarted
        TaskStopped Undecodable WatchNotice
    """,
    "ktrio.conditions": """
        deleted exists has_condition job_complete rollout_complete
    """,
    "ktrio.metrics": """
        Metrics
    """,
    "ktrio.testing": """
        Cluster ClusterError FaultProxy LOCAL_PROCESS Nodes RecordedRequest
    """,
    "ktrio.probes": """
        Probes
    """,
    "ktrio.webhooks": """
        Denied Review Webhooks
    """,
}


@pytest.mark.parametrize("name", PUBLIC)
def test_all_is_pinned(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == PUBLIC[name].split()
    for public in module.__all__:
        assert public in dir(module)
        assert getattr(module, public) is not None


def test_importing_ktrio_loads_no_edge_no_extra_and_no_yaml():
    code = "import sys, ktrio; ktrio.run_controller; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    edges = {
        f"ktrio.{name}" for name in ("testing", "metrics", "probes", "webhooks", "_codegen", "_cli")
    }
    assert "ktrio._controller" in loaded
    assert not loaded & {*edges, "prometheus_client", "rattler", "yaml", "ktrio.models.apps_v1"}
