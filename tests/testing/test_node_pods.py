"""The life of pods on the stand-in node, under the real controllers."""

import pytest

import ktrio
from ktrio.testing import LOCAL_PROCESS, Cluster, ClusterError
from tests.testing.helpers import http
from tests.testing.pods import Pods, conditions, first, is_ready, local, said


def phase(name):
    return lambda pod: pod["status"]["phase"] == name


def is_gone(obj):
    return obj is None


async def make(pods, group, resource, spec):
    path = f"/{group}/namespaces/{pods.namespace}/{resource}"
    reply = await pods.api.post(path, json={"metadata": {"name": "x"}, "spec": spec})
    reply.raise_for_status()
    return f"{path}/x"


async def test_an_image_that_cannot_be_pulled_holds_its_container_until_it_is_changed(pods):
    def reason(pod):
        return first(pod)["state"].get("waiting", {}).get("reason")

    await pods.nodes.set_pullable(pods.namespace, "app:typo", False)
    await pods.create(said(image="app:typo"))
    pod = await pods.until(lambda pod: reason(pod) == "ImagePullBackOff")
    assert (pod["status"]["phase"], is_ready(pod)) == ("Pending", False)
    assert b"ImagePullBackOff" in (await pods.kubectl("get", "pods"))[1]
    assert (await pods.kubectl("set", "image", "pod/p", "c=app:1"))[0] == 0
    assert first(await pods.until(is_ready))["restartCount"] == 0


async def test_a_deployment_rolls_out_without_running_its_command_and_is_collected(pods, tmp_path):
    images = ["busybox", LOCAL_PROCESS + "0", LOCAL_PROCESS.partition(":")[0]]
    command = ["touch", str(tmp_path / "ran")]
    containers = [said(f"c{n}", image=image, command=command) for n, image in enumerate(images)]
    labels = {"app": "x"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    path = await make(pods, "apis/apps/v1", "deployments", spec)
    await make(pods, "api/v1", "services", {"selector": labels, "ports": [{"port": 80}]})
    await pods.until(lambda d: d["status"].get("availableReplicas") == 2, path)
    await pods.until(
        lambda found: sum(len(s["endpoints"] or ()) for s in found["items"]) == 2,
        f"/apis/discovery.k8s.io/v1/namespaces/{pods.namespace}/endpointslices",
    )
    assert (await pods.kubectl("rollout", "restart", "deploy/x"))[0] == 0
    assert (await pods.kubectl("rollout", "status", "deploy/x"))[0] == 0
    await pods.api.delete(path)
    await pods.until(lambda found: not found["items"], pods.path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("container", "outcome"), [(said(), "Complete"), (local("exit 2"), "Failed")]
)
async def test_a_job_finishes(pods, container, outcome):
    template = {"spec": {"containers": [container], "restartPolicy": "Never"}}
    path = await make(pods, "apis/batch/v1", "jobs", {"template": template, "backoffLimit": 0})
    await pods.until(lambda job: conditions(job).get(outcome) == "True", path)


async def test_a_held_job_waits_for_its_exit_code(pods):
    await pods.nodes.hold_jobs(pods.namespace)
    spec = {"initContainers": [said("init")], "containers": [said()], "restartPolicy": "OnFailure"}
    path = await make(pods, "apis/batch/v1", "jobs", {"template": {"spec": spec}})
    job = await pods.until(lambda job: job["status"].get("ready") == 1, path)  # a second later
    assert "Complete" not in conditions(job)
    (pod,) = (await pods.get(pods.path))["items"]
    key = ktrio.ObjectKey(pods.namespace, pod["metadata"]["name"])
    await pods.nodes.exit(key, 1)
    await pods.nodes.exit(key, 0)
    await pods.until(lambda job: conditions(job).get("Complete") == "True", path)
    assert first(await pods.get(key.name))["restartCount"] == 1
    with pytest.raises(ClusterError, match="has finished"):
        await pods.nodes.exit(key, 0)


async def test_readiness_follows_the_test_and_the_gates(pods):
    await pods.create(said(), said("b"), readinessGates=[{"conditionType": "example.com/open"}])
    assert not is_ready(await pods.until(phase("Running")))
    await pods.api.patch(
        f"{pods.path}/p/status",
        json={"status": {"conditions": [{"type": "example.com/open", "status": "True"}]}},
        headers={"content-type": "application/strategic-merge-patch+json"},
    )
    await pods.until(is_ready)
    for ready in (False, True):
        await pods.nodes.set_ready(pods.key, ready, container="b")
        pod = await pods.get()
        assert is_ready(pod) is ready
        assert [c["ready"] for c in pod["status"]["containerStatuses"]] == [ready, True]
    assert not any("reason" in condition for condition in pod["status"]["conditions"])


@pytest.mark.parametrize("terminated_for", [0, 300])
async def test_a_crash_loop_has_the_kubelets_states_and_logs(pods, terminated_for):
    await pods.start(said(), timing={"back_off": 300, "terminated_for": terminated_for})
    assert await pods.log(previous=True) == (
        400,
        'previous terminated container "c" in pod "p" not found',
    )
    await pods.nodes.write_log(pods.key, "run 0\n")
    await pods.nodes.exit(pods.key, 7)
    await pods.nodes.write_log(pods.key, "run 1\n")  # the first restart is at once
    status = first(await pods.until(is_ready))
    last = status["lastState"]["terminated"]
    assert (status["restartCount"], last["exitCode"], last["reason"]) == (1, 7, "Error")
    assert last["containerID"] != status["containerID"]
    assert (await pods.log(), await pods.log(previous=True)) == (b"run 1\n", b"run 0\n")

    await pods.nodes.exit(pods.key, 8)
    if terminated_for:
        gone = f"unable to retrieve container logs for {last['containerID']}"
        assert (await pods.log(), await pods.log(previous=True)) == (b"run 1\n", gone.encode())
        return
    pod = await pods.until(lambda pod: "waiting" in first(pod)["state"])
    assert first(pod)["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    assert (pod["status"]["phase"], first(pod)["restartCount"]) == ("Running", 1)
    assert await pods.log() == await pods.log(previous=True) == b"run 1\n"


@pytest.mark.needs_server(1, 29)
async def test_init_containers_come_first_and_sidecars_end_last(pods, tmp_path):
    note = f">> {tmp_path}/order"
    wait = "while :; do sleep 0.05; done"
    sidecar = f"trap 'echo sidecar {note}; exit' TERM; touch {tmp_path}/up; {wait}"
    init = f"until [ -e {tmp_path}/up ]; do sleep 0.05; done; echo init {note}"
    before = [local(sidecar, "sidecar", restartPolicy="Always"), local(init, "init")]
    await pods.create(local(f"echo main {note}"), initContainers=before, restartPolicy="Never")
    await pods.until(phase("Succeeded"))
    assert (tmp_path / "order").read_text().split() == ["init", "main", "sidecar"]


async def test_a_failed_init_container_fails_the_pod(pods):
    broken = local(name="init", command=["no-such-program"])
    await pods.create(said(), initContainers=[broken], restartPolicy="Never")
    (status,) = (await pods.until(phase("Failed")))["status"]["initContainerStatuses"]
    ended = status["state"]["terminated"]
    assert (ended["exitCode"], ended["reason"]) == (128, "StartError")
    waiting = 'container "c" in pod "p" is waiting to start: PodInitializing'
    assert await pods.log() == (400, waiting)


@pytest.mark.parametrize(("on_term", "grace", "code"), [("exit 5", 600, 5), (":", 1, 137)])
async def test_deletion_is_sigterm_and_then_sigkill(pods, on_term, grace, code):
    script = f"trap 'echo term; {on_term}' TERM; echo up; while :; do sleep 0.05; done"
    await pods.start(local(script))
    await pods.until_logged(b"up")

    async def set_finalizers(names):
        patch = [{"op": "add", "path": "/metadata/finalizers", "value": names}]
        headers = {"content-type": "application/json-patch+json"}
        (await pods.api.patch(f"{pods.path}/p", json=patch, headers=headers)).raise_for_status()

    await set_finalizers(["example.com/look"])
    await pods.api.delete(f"{pods.path}/p", params={"gracePeriodSeconds": grace})
    pod = await pods.until(phase("Failed"))
    assert first(pod)["state"]["terminated"]["exitCode"] == code
    assert await pods.log() == b"up\nterm\n"
    await set_finalizers([])
    await pods.until(is_gone)


async def test_variables_come_from_the_pod_and_wait_for_their_source(pods):
    env = [
        {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
        {"name": "C", "value": "$(A)-$(B)"},
    ]
    words = ["$(C)", "$$(C)", "$(UNSET)", "$(s_k)"]
    sources = [{"prefix": "s_", "secretRef": {"name": "s"}}]
    await pods.create(
        local(command=["echo"], args=words, env=env, envFrom=sources), restartPolicy="Never"
    )
    await pods.until(lambda pod: 'secret "s" not found' in str(first(pod)["state"].get("waiting")))
    secret = {"metadata": {"name": "s"}, "stringData": {"k": "v"}}
    await pods.api.post(f"/api/v1/namespaces/{pods.namespace}/secrets", json=secret)
    await pods.until(phase("Succeeded"))
    assert await pods.log() == b"p-v $(C) $(UNSET) v\n"


async def test_a_deleted_namespace_goes_with_its_pods(pods):
    await pods.start(local())
    path = f"/api/v1/namespaces/{pods.namespace}"
    await pods.api.delete(path)
    await pods.until(is_gone, path)
    assert await pods.get() is None


async def test_mistakes_are_named(pods, cluster):
    await pods.create(said())
    with pytest.raises(ClusterError, match="has c, but no 'd'"):
        await pods.nodes.exit(pods.key, 1, container="d")
    with pytest.raises(ClusterError, match=r"there is no pod .*/q\?"):
        await pods.nodes.rotate_log(pods.key._replace(name="q?"))
    with pytest.raises(ValueError, match="a Pod or a ktrio"):
        await pods.nodes.exit("p", 1)
    with pytest.raises(ValueError, match="from 0 to 255"):
        await pods.nodes.exit(pods.key, -9)
    with pytest.raises(ValueError, match="one of node-0"):
        await pods.nodes.cut("node-1")
    with pytest.raises(RuntimeError, match="nodes=1"):
        await cluster.nodes.cut()


async def test_nodes_need_no_controllers_and_outlast_a_server_restart(tmp_path):
    async with Cluster(nodes=2) as cluster, http(cluster) as api:
        pods = Pods(cluster, api, "default", tmp_path)
        nodes = (await pods.get("/api/v1/nodes"))["items"]
        assert tuple(node["metadata"]["name"] for node in nodes) == cluster.nodes.names
        assert [(conditions(n), n["spec"]) for n in nodes] == [({"Ready": "True"}, {})] * 2
        script = f"until [ -e {tmp_path}/down ]; do sleep 0.05; done; echo meanwhile"
        await pods.start(local(script), nodeName="node-1", restartPolicy="Never")
        await cluster.kill()
        (tmp_path / "down").touch()
        await cluster.expire_history()
        await pods.until(phase("Succeeded"))
        assert await pods.log() == b"meanwhile\n"
        await pods.start(said(), name="later", nodeName="node-0")
