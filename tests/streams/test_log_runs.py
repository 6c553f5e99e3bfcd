"""When a followed log may end, and why there is none, from pods as newer kubelets write them."""

import pytest

import ktrio
from ktrio._streams.log._runs import may_run_again, why_unavailable
from ktrio.models.core_v1 import Pod
from tests.scripted import reply, stream
from tests.streams.test_log_faults import Kubelet, lines

RUNNING = {"running": {}}


def exited(code, id="run-0"):
    return {"terminated": {"exitCode": code, "containerID": id}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def container(name, state, policy=None, rule=None, **status):
    spec = {"name": name, "restartPolicy": policy}
    if rule:
        action, operator, code = rule
        codes = {"operator": operator, "values": [code]}
        spec["restartPolicyRules"] = [{"action": action, "exitCodes": codes}]
    return spec, {"name": name, "state": state, "restartCount": 0, **status}


def pod(policy, *main, init=(), **status):
    def column(containers, index):
        return [pair[index] for pair in containers]

    spec = {"containers": column(main, 0), "initContainers": column(init, 0)}
    statuses = {"containerStatuses": column(main, 1), "initContainerStatuses": column(init, 1)}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "namespace": "ns", "uid": "uid"},
        "spec": {"restartPolicy": policy, **spec},
        "status": {"phase": "Running", **statuses, **status},
    }


@pytest.mark.parametrize(
    ("is_init", "pods", "own", "rule", "code", "again"),
    [
        (True, "Always", "Never", None, 0, False),
        (True, "Always", "Never", None, 1, False),
        (True, "Never", "OnFailure", None, 1, True),
        (True, "Never", "Always", None, 0, True),
        (True, "Always", None, None, 0, False),
        (True, "Always", None, None, 1, True),
        (True, "Never", "Never", ("RestartAllContainers", "In", 0), 0, True),
        (False, "Always", "Never", None, 1, False),
        (False, "Always", "OnFailure", None, 0, False),
        (False, "Always", None, None, 0, True),
        (False, "OnFailure", None, None, 0, False),
        (False, "Never", "Never", ("Restart", "In", 42), 42, True),
        (False, "Never", "Never", ("Restart", "In", 42), 1, False),
        (False, "Never", "Never", ("Restart", "NotIn", 42), 0, True),
        (False, "Never", "Never", ("Restart", "NotIn", 42), 42, False),
    ],
)
def test_a_containers_rules_come_before_its_policy_and_the_pods(
    is_init, pods, own, rule, code, again
):
    ours, other = container("c", exited(code), own, rule), container("other", RUNNING)
    data = pod(pods, other, init=[ours]) if is_init else pod(pods, ours, other)
    assert may_run_again(ktrio.from_dict(Pod, data), "c") is again


@pytest.mark.parametrize(
    ("state", "conditions", "again"),
    [
        (RUNNING, [], True),
        (exited(88), [], True),
        (exited(0), [], False),
        (exited(0), [{"type": "AllContainersRestarting", "status": "True"}], True),
    ],
)
def test_any_container_may_run_again_while_another_can_restart_them_all(state, conditions, again):
    trigger = container("trigger", state, "Never", ("RestartAllContainers", "In", 88))
    done = container("c", exited(0))
    data = pod("Never", trigger, done, init=[container("init", exited(0))], conditions=conditions)
    assert [may_run_again(ktrio.from_dict(Pod, data), c) for c in ("c", "init")] == [again] * 2


async def test_a_log_is_followed_across_a_restart_of_all_containers(autojump_clock):
    made_up = {"terminated": {"exitCode": 137, "reason": "RestartingAllContainers"}}
    later = {"restartCount": 1, "lastState": made_up}
    trigger = container("trigger", RUNNING, "Never", ("RestartAllContainers", "In", 88))

    def state(*args, phase="Running", **status):
        return reply(200, pod("Never", container("app", *args, **status), trigger, phase=phase))

    node = Kubelet(stream(lines(1)), stream(lines(1)), stream(lines(2)), first=state(exited(0)))
    node.pods += [
        (100, state(waiting("RestartingAllContainers"), **later)),
        (200, state(exited(0, "run-1"), phase="Succeeded", **later)),
    ]
    assert await node.texts(follow=True) == ["1", "2"]
    assert len(node.asked) == 4


async def test_the_log_of_an_init_container_that_never_restarts_ends(autojump_clock):
    data = pod("Always", container("app", RUNNING), init=[container("init", exited(0), "Never")])
    node = Kubelet(stream(lines(1)), first=reply(200, data))
    assert await node.texts(follow=True, container="init") == ["1"]


NO_NODE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3"}
HELD_UP = container("c", waiting("PodInitializing"))


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (pod("Never", conditions=[NO_NODE]), "Unschedulable: 0/3"),
        (pod("Never"), "Pending: the pod has no node"),
        (pod("Never", phase="Failed", reason="Evicted", message="no disk"), "Evicted: no disk"),
        (pod("Never", HELD_UP, init=[container("i", RUNNING)]), "PodInitializing"),
        (
            pod("Never", HELD_UP, init=[container("i", waiting("ErrImagePull", "\x1b[2J"))]),
            r"Init:ErrImagePull: \x1b[2J",
        ),
    ],
)
def test_the_reason_for_having_no_log(data, said):
    notice = why_unavailable(ktrio.from_dict(Pod, data), "c")
    assert str(notice) == f"ns/web c: no log to read: {said}"
