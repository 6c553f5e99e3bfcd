"""Logs, through the real API server."""

import random
import time
from datetime import UTC, datetime, timedelta

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import Pod
from ktrio.notices import LogEnded, LogQueued, LogRetrying, LogStarted, LogUnavailable
from tests.real import until
from tests.streams.support import following, texts

SLOW_START = {"testing.ktrio.invalid/start_delay": "0.5"}


def kinds(log, kind):
    return [notice for notice in log.notices if isinstance(notice, kind)]


async def test_one_item_a_line_and_exact_bytes(node):
    long = "head -c 1000000 /dev/zero | tr '\\0' x"
    await node.finish(rf"printf 'a\n\n\377\0b\n'; {long}; printf '\n é \nend'; sleep 0.2")
    for follow in (False, True):
        lines = [line async for line in ktrio.logs(node.pods, "web", follow=follow)]
        expected = [b"a", b"", b"\xff\0b", b"x" * 10**6, " é ".encode(), b"end"]
        assert [line.data for line in lines] == expected
        assert [line.partial for line in lines] == [False] * 5 + [True]
    line = lines[2]
    assert line.text == "\ufffd\0b"
    assert (line.namespace, line.pod, line.container) == (node.pods.namespace, "web", "app")
    assert abs(line.timestamp - datetime.now(UTC)) < timedelta(minutes=5)

    lines = [line async for line in ktrio.logs(node.pods, "web", max_line_size=400_000)]
    pieces = [(len(line.data), line.partial) for line in lines[3:6]]
    assert pieces == [(400_000, True), (400_000, True), (200_000, False)]
    assert await texts(node.pods, tail=2) == [" é ", "end"]
    assert await texts(node.pods, tail=1) == await texts(node.pods, tail=1, follow=True) == ["end"]
    assert await texts(node.pods, tail=0) == await texts(node.pods, tail=0, follow=True) == []


async def test_since_and_tail_hold_across_a_cut(web, node):
    now = time.time_ns() // 10**9 * 10**9
    ages = {"old": 7200.0, "a": 60.9, "b": 60.5, "c": 60.1}
    await node.faults._write_entries(
        pod := await web.get("web"),
        [(now - int(s * 1e9), f"{t}\n".encode()) for t, s in ages.items()],
    )
    assert await texts(web, since=timedelta(hours=1)) == ["a", "b", "c"]
    assert await texts(web, since=datetime.fromtimestamp(now / 1e9 - 60.7, UTC)) == ["b", "c"]
    async with following(web, tail=1) as last, following(web, tail=0) as new:
        await last.until("c")
        await node.faults.cut()
        await node.faults.write_log(pod, "d\n")
        await last.until("d")
        await new.until("d")
    assert (last.seen, new.seen) == (["c", "d"], ["d"])


async def test_containers_are_chosen_as_kubectl_does(node):
    def echo(name):
        return node.container(f"echo {name}", name)

    annotations = {"kubectl.kubernetes.io/default-container": "b", **SLOW_START}
    options = {"initContainers": [echo("init")], "restartPolicy": "Never"}
    await node.create(echo("a"), echo("b"), annotations=annotations, **options)
    first, *others = await texts(node.pods, all_containers=True, follow=True)
    assert sorted([first, *others]) == ["a", "b", "init"]
    assert await texts(node.pods, all_containers=True) == ["init", "a", "b"]
    assert await texts(node.pods) == await texts(node.pods, None) == ["b"]
    assert await texts(node.pods.metadata_only(), container="a") == ["a"]
    assert await texts(node.pods, container=["b", "init"]) == ["init", "b"]
    with pytest.raises(ktrio.BadRequest, match="no container 'c'"):
        await texts(node.pods, container=["a", "c"])
    for name in ("web", None):
        for follow in (False, True):
            with pytest.raises(ktrio.BadRequest, match="no container 'c', only init, a, b"):
                await texts(node.pods, name, container="c", follow=follow)
    with pytest.raises(ktrio.BadRequest, match="has no previous run"):
        await texts(node.pods, previous=True)
    with pytest.raises(ktrio.NotFound):
        await texts(node.pods, "absent", follow=True)


async def test_a_pod_given_as_an_object_is_that_very_pod(node, node_cluster):
    first = await node.finish("echo first")
    async with ktrio.connect(node_cluster.kubeconfig) as client:
        for pods in client.resource(Pod), client.resource(Pod).all_namespaces():
            assert await texts(pods, first) == ["first"]
    with pytest.raises(ValueError, match="but the collection is in 'other'"):
        ktrio.logs(node.pods.in_namespace("other"), first)
    await node.pods.delete("web", grace_period=0)
    second = await node.finish("echo second")
    assert await texts(node.pods, second, follow=True) == ["second"]
    for follow in False, True:
        with pytest.raises(ktrio.Conflict):
            await texts(node.pods, first, follow=follow)


async def test_an_image_that_cannot_be_pulled_is_the_reason_for_having_no_log(node, caplog):
    await node.faults.set_pullable(node.pods.namespace, node.image, False)
    await node.create(node.container("echo up"), restartPolicy="Never")
    async with following(node.pods) as log, trio.open_nursery() as nursery:
        nursery.start_soon(log.rest)
        await until(lambda: "ImagePullBackOff" in [n.reason for n in log.notices])
        assert "web app: no log to read: ImagePullBackOff: Back-off pulling" in caplog.text
        said = 'container "app" in pod "web" is waiting to start: ImagePullBackOff: Back-off'
        for all_containers in False, True:
            with pytest.raises(ktrio.BadRequest, match=said):
                await texts(node.pods, all_containers=all_containers)
        async with following(node.pods, None, follow=False) as many:
            assert await many.rest() == []
        assert [n.reason for n in many.notices] == ["ImagePullBackOff"]
        await node.faults.set_pullable(node.pods.namespace, node.image, True)
    assert log.seen == ["up"]
    assert [type(n) for n in log.notices[-3:]] == [LogUnavailable, LogStarted, LogEnded]


async def test_more_than_a_hundred_containers_are_all_followed(node):
    names = [f"c{n}" for n in range(101)]
    pod = await node.start(*({"name": name, "image": "app"} for name in names))
    async with following(node.pods, all_containers=True) as log:
        for name in names:
            await node.faults.write_log(pod, f"{name}\n", container=name)
        with trio.fail_after(120):
            assert {(await anext(log.lines)).text for _ in names} == set(names)
    assert not kinds(log, LogQueued)


async def test_logs_beyond_a_limit_take_turns(node, monkeypatch):
    monkeypatch.setattr("ktrio._streams.log._requests._TURN_SECONDS", 0.2)
    pod = await node.start(*({"name": name, "image": "app"} for name in "abc"))
    async with following(node.pods, all_containers=True, max_streams=1) as log:
        for text in (written := ["a1", "b1", "c1", "a2", "c2", "b2"]):
            await node.faults.write_log(pod, f"{text}\n", container=text[0])
            await log.until(text)
    assert log.seen == written


async def test_following_crosses_restarts_and_ends_with_the_pod(node):
    pod = await node.create(annotations=SLOW_START)
    async with following(node.pods) as log:
        for text in ("first", "second"):
            await node.faults.write_log(pod, f"{text}\n{text} ends")
            await log.until(text)
            await node.faults.exit(pod, 1)
        await node.faults.write_log(pod, "third\n")
        await log.until("third")
        assert await texts(node.pods, previous=True) == ["second", "second ends"]
        await node.pods.delete("web")
        assert await log.rest() == ["first", "first ends", "second", "second ends", "third"]
    told = [type(notice) for notice in log.notices if not isinstance(notice, LogUnavailable)]
    assert (told[0], told[-1]) == (LogStarted, LogEnded)


@pytest.mark.parametrize("terminated_for", ["0", "300"])
async def test_previous_is_the_last_crash_all_through_a_back_off(node, terminated_for):
    timing = {"back_off": "300", "terminated_for": terminated_for}
    pod = await node.create(
        annotations={f"testing.ktrio.invalid/{name}": value for name, value in timing.items()}
    )
    for text in ("first", "second"):
        await node.faults.write_log(pod, f"{text}\n")
        await node.faults.exit(pod, 1)
    assert await texts(node.pods, previous=True) == ["second"]


async def test_the_kubelets_error_is_never_a_line(web, node):
    pod = await web.get("web")
    error = "failed to create fsnotify watcher: too many open files"
    async with following(web) as log:
        await node.faults.write_log(pod, "one\n")
        await log.until("one")
        await node.faults._fail_log(pod, error)
        await node.faults.write_log(pod, "two\nunfin")
        await log.until("two")
        await node.faults._fail_log(pod, error)
        await node.faults.write_log(pod, "ished\n")
        await log.until("unfinished")
    assert log.seen == ["one", "two", "unfinished"]
    assert error in str(kinds(log, LogRetrying)[0])


async def test_a_rotation_is_a_gap_only_while_disconnected(web, node, node_proxy, caplog):
    pod = await web.get("web")
    async with (
        ktrio.connect(node_proxy.kubeconfig, namespace=web.namespace) as client,
        following(client.resource(Pod)) as log,
    ):
        for text in ("one", "two"):
            await node.faults.rotate_log(pod)
            await node.faults.write_log(pod, f"{text}\n")
            await log.until(text)
        node_proxy.refuse()
        node_proxy.cut()
        await node.faults.write_log(pod, "lost\n")
        await node.faults.rotate_log(pod)
        await node.faults.write_log(pod, "three\n")
        node_proxy.heal()
        await log.until("three")
    assert log.seen == ["one", "two", "GAP", "three"]
    assert "web app: lines may be missing: the log was rotated" in caplog.text


async def test_a_file_that_is_sent_again_gives_no_repeats(web, node):
    pod, numbers = await web.get("web"), [str(n) for n in range(40_000)]
    now = time.time_ns()
    async with following(web) as log:
        entries = [(now + n * 1000, f"{n}\n".encode()) for n in range(len(numbers))]
        await node.faults._write_entries(pod, entries)  # more than is remembered line by line
        await log.until(numbers[-1])
        await node.faults._replay_log(pod)
        await node.faults.write_log(pod, "end\n")
        await log.until("end")
    assert log.seen == [*numbers, "GAP", "end"]


async def test_pods_come_and_go_within_the_bound(node, monkeypatch):
    monkeypatch.setattr("ktrio._streams.log._requests._TURN_SECONDS", 600)
    pods, labels = node.pods.with_label("app", "web"), {"app": "web"}
    a = await node.start(name="a", labels=labels)
    await node.start(node.container("echo other; exec sleep 600"), name="other")
    await node.faults.write_log(a, "old\na1\n")
    async with following(pods, None, tail=1, max_streams=1) as log:
        await log.until("a1")
        b = await node.start(
            node.container("echo b1; echo b2; exec sleep 600"), name="b", labels=labels
        )
        with trio.fail_after(60):
            while not kinds(log, LogQueued):  # noqa: ASYNC110
                await trio.sleep(0.05)
        await node.faults.write_log(a, "a2\n")
        await log.until("a2")
        await node.pods.patch_merge("a", {"metadata": {"labels": {"app": "gone"}}})
        assert (await log.until("b2")).pod == "b"
        await node.faults.write_log(b, "b3\n")
        await node.pods.delete("b")
        await node.create(node.container("echo c1; exec sleep 600"), name="c", labels=labels)
        await log.until("c1")
    assert log.seen == ["a1", "a2", "b1", "b2", "b3", "c1"]
    assert [notice.pod for notice in kinds(log, LogStarted)] == ["a", "b", "c"]
    assert kinds(log, LogEnded)[0].pod == "a"


@pytest.mark.parametrize("tail", [0, 1])
async def test_a_log_that_waits_its_turn_keeps_its_place(node, tail):
    pod = await node.start(
        node.container(name="a"), node.container(name="b"), restartPolicy="Never"
    )
    for name in "ab":
        await node.faults.write_log(pod, f"{name} old\n", container=name)
        await node.faults.write_log(pod, f"{name} 0\n", container=name)
    async with following(
        node.pods, all_containers=True, tail=tail, since=600, max_streams=1
    ) as log:
        for name in "ab":
            await node.faults.write_log(pod, f"{name} 1\n{name} 2\n", container=name)
        for name in "ab":
            await node.faults.exit(pod, 0, container=name)
        assert sorted(await log.rest()) == [f"{c} {n}" for c in "ab" for n in range(1 - tail, 3)]
    assert len(kinds(log, LogQueued)) == 1


async def test_a_line_from_just_before_the_start_is_no_sign_of_a_rotation(node):
    """A later request reaches further back than the first did."""
    pod = await node.start(restartPolicy="Never")
    second = int(time.time())
    entries = [(second * 10**9 - 1, b"old\n"), (second * 10**9, b"new\n")]
    await node.faults._write_entries(pod, entries)
    async with following(node.pods, since=datetime.fromtimestamp(second, UTC)) as log:
        await node.faults.write_log(pod, "newer\n")
        await node.faults.exit(pod, 0)
        assert await log.rest() == ["new", "newer"]


async def test_a_refusal_is_raised_once_and_plainly(node, node_cluster):
    await node.start(node.container(name="a"), node.container(name="b"))
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    user = await node_cluster.add_user(
        node.pods.namespace, rules=rules, namespace=node.pods.namespace
    )
    async with (
        ktrio.connect(user) as client,
        following(client.resource(Pod), all_containers=True) as log,
    ):
        with pytest.raises(ktrio.Forbidden, match="pods/log"):
            await log.rest()
    assert not kinds(log, LogRetrying)


async def test_10000_lines_arrive_once_through_cuts_and_restarts(
    web, node, node_cluster, node_proxy
):
    rng, pod, written = random.Random(13), await web.get("web"), []
    clock = time.time_ns()

    async def write(count):
        nonlocal clock
        entries = []
        for _ in range(count):
            clock += rng.choice([0, 0, 10**7, 5 * 10**7])
            back = rng.choice([0, 0, 0, 10**6, 9 * 10**8])
            written.append(rng.choice(["", "same", f"line {len(written)}", f"line {len(written)}"]))
            entries.append((clock - back, f"{written[-1]}\n".encode()))
        written.append(f"mark {len(written)}")
        await node.faults._write_entries(pod, [*entries, (clock, f"{written[-1]}\n".encode())])

    async with (
        ktrio.connect(node_proxy.kubeconfig, namespace=web.namespace) as client,
        following(client.resource(Pod), max_buffer_size=0) as log,
    ):
        for round in range(50):
            await write(99)
            await log.until(written[-1])  # so there is a stream to cut
            if round % 2:
                await node.faults.cut()
                await write(99)
            else:
                await write(99)
                node_proxy.cut()
            if round == 10:
                await node_cluster.restart()
            elif round == 20:
                await node.faults.restart()
            elif round == 31:
                await node.faults.exit(pod, 1)
        await log.until(written[-1])
    assert len(written) == 10_000
    assert log.seen == written
    assert len([r for r in node_proxy.requests if r.query.get("follow")]) > 50
