"""`-o jsonpath=` and `-o custom-columns=`, with the real kubectl as the judge."""

import trio

from ktrio._cli._jsonpath import Template
from tests.real import configmap

POD = {
    "metadata": {"name": "p", "labels": {"app.kubernetes.io/name": "web", "a-b": "12", "0": "z"}},
    "spec": {
        "containers": [
            {"name": "app", "image": "app:1.2", "args": ["[", "7"], "stdin": True},
            {"name": "side", "image": "side", "ports": [{"containerPort": 80, "name": "http"}]},
        ]
    },
}
PATHS = [
    "{.metadata.name}",
    "{$.metadata.labels}",
    r"{.metadata.labels.app\.kubernetes\.io/name} {.metadata.labels.a-b} {.metadata.labels.0}",
    r"{.metadata.labels['app\.kubernetes\.io/name']} {['metadata']['name']}",
    "{.spec.containers[*].name}|{.spec.containers[-1:].name}|{.spec.containers[1,0].name}",
    "{.spec.containers[0].stdin} {.spec.containers[0].args}",
    '{.spec.containers[?(@.image=="app:1.2")].name} {.spec.containers[?(@.stdin)].name}',
    "{.spec.containers[?(@.name!='app')].ports[?(@.containerPort>79)].name}",
    "{..containerPort} {.absent.field}{.spec.containers[0]['name','image']}",
    r'{range .spec.containers[*]}{.name}{"\t"}{range .args[*]}<{@}>{end}{"}"}{end}',
]


async def kubectl_get(cluster, namespace, tmp_path, output):
    options = [f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={tmp_path}", f"-n={namespace}"]
    command = [cluster.binary("kubectl"), *options, "get", "pod", "p", "-o", output]
    return (await trio.run_process(command, capture_stdout=True)).stdout.decode().splitlines()


async def test_the_output_is_kubectls(cli, cluster, client, namespace, tmp_path):
    await client.resource("pods").create(POD)
    template = "".join(path + r'{"\n"}' for path in PATHS)
    columns = r"NAME:metadata.name,IMAGES:{.spec.containers[*].image},NODE:.spec.nodeName"
    for output in f"jsonpath={template}", f"custom-columns={columns}":
        expected = await kubectl_get(cluster, namespace, tmp_path, output)
        async with cli.running("watch", "pods", "-n", namespace, "-o", output):
            assert await cli.lines(len(expected)) == expected
        assert len(expected) > 1


async def test_each_event_has_a_line_and_its_type_if_asked(cli, watch, configmaps):
    for flags, lines in [
        (["-o=jsonpath={.data.k}"], [r"a\n\x1b"] * 2),
        (
            ["-o=jsonpath={.type} {.object.metadata.name}", "--output-watch-events"],
            ["ADDED a", "DELETED a"],
        ),
        (["-o=custom-columns=K:.data.k", "--no-headers"], [r"a\n\x1b"] * 2),
        (
            ["-o=custom-columns=N:.metadata.name", "--output-watch-events"],
            ["EVENT      N", "ADDED      a", "DELETED    a"],
        ),
    ]:
        await configmaps.create(configmap("a", k="a\n\x1b"))
        async with cli.running(*watch, *flags):
            await cli.lines(1)
            await configmaps.delete("a")
            assert await cli.lines(len(lines)) == lines


def test_a_name_in_brackets_may_hold_plain_dots():
    assert Template("{.a['b.c']}").render({"a": {"b.c": "1"}}) == "1"
