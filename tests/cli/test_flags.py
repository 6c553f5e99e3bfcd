"""kubectl's habits."""

import json
import re

import pytest

import ktrio
from ktrio import _cli
from tests.cli.kinds import define_with_columns
from tests.real import READER, configmap, until

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"


async def test_overlapping_kinds_and_names_are_printed_once(cli, client, namespace):
    widgets = await define_with_columns(client, categories=[namespace])
    group = (await widgets.resolve()).group
    for name in "abc":
        await widgets.create({"metadata": {"name": name}})
        await client.resource("cm").create(configmap(name))
    kinds = f"cm,{namespace},configmaps,widget.{group}"
    async with cli.running(
        "watch", kinds, "a", "b", "a", "-n", f"{namespace},{namespace}", "-o", "name", "-v"
    ):
        await until(lambda: sum(" connected" in line for line in cli.err) == 4)
        await cli.lines(4)
    assert sorted(cli.out) == [
        "configmap/a",
        "configmap/b",
        f"widget.{group}/a",
        f"widget.{group}/b",
    ]


async def test_several_namespaces_need_only_roles_in_them(
    cli, cluster, configmaps, namespace, other_namespace
):
    both = [other_namespace, namespace]
    kubeconfig = await cluster.add_user(namespace, rules=READER, namespace=both)
    for place in both:
        await configmaps.in_namespace(place).create(configmap("same"))
    command = ["watch", "cm", "--kubeconfig", kubeconfig, "-o", "diff", "-n"]
    async with cli.running(*command, ",".join(both)):
        await cli.lines(2)
        await configmaps.patch_merge("same", {"data": {"k": "v"}})
        await cli.lines(4)
    assert sorted(line.split()[1] for line in cli.out[:2]) == [f"{place}/same" for place in both]
    assert cli.out[3] == '  + data: {"k": "v"}'
    with pytest.raises(ktrio.Forbidden, match=r"kube-"):
        await cli.run(*command, f"{namespace},kube-system,kube-public")


async def test_a_kind_without_namespaces_is_watched_once(cli, namespace):
    async with cli.running("watch", "ns", namespace, "-n", "a,b", "-v"):
        await until(lambda: any(line.startswith("ktrio: connected") for line in cli.err))
        head, row = await cli.lines(2)
    assert (head.split()[:2], row.split()[:2]) == (["EVENT", "NAME"], ["ADDED", namespace])


async def test_as_another_user_or_group(cli, watch, configmaps):
    await configmaps.create(configmap("a"))
    with pytest.raises(ktrio.Forbidden, match='User "jane"'):
        await cli.run(*watch, "--as", "jane")
    async with cli.running(*watch, "-o", "name", "--as", "jane", "--as-group", "system:masters"):
        assert await cli.lines(1) == ["configmap/a"]


async def test_watch_only_still_knows_the_earlier_state(cli, watch, configmaps):
    await configmaps.create(configmap("a", k="old"))
    async with cli.running(*watch, "--watch-only", "-o", "diff", "-v"):
        await until(lambda: any(" connected" in line for line in cli.err))
        await configmaps.patch_merge("a", {"data": {"k": "new"}})
        title, *changes = await cli.lines(3)
    assert title.startswith("MODIFIED a ")
    assert changes == ['  - data.k: "old"', '  + data.k: "new"']


@pytest.mark.parametrize(
    ("output", "start"),
    [
        ("table", rf"TIME +EVENT +NAME.*\n{TIME} +ADDED +a "),
        ("name", rf"{TIME} configmap/a"),
        ("diff", rf"{TIME} ADDED a"),
        ("json", rf'{{"time":"{TIME}","type":"ADDED",'),
        ("yaml", rf"---\ntime: '{TIME}'\ntype: ADDED"),
    ],
)
async def test_timestamps(output, start, cli, watch, configmaps):
    await configmaps.create(configmap("a"))
    async with cli.running(*watch, "-o", output, "--timestamps"):
        await cli.lines(1)
    assert re.match(start, cli.data.decode())


async def test_json_holds_the_type_and_the_object_and_nothing_else(cli, watch, configmaps):
    made = await configmaps.create(configmap("a"))
    async with cli.running(*watch, "-o", "json"):
        (line,) = await cli.lines(1)
    assert json.loads(line) == {"type": "ADDED", "object": ktrio.to_dict(made)}


async def test_one_watch_speaks_for_all_while_the_server_is_away(cli, proxy, configmaps, namespace):
    proxy.refuse()
    command = ["watch", "cm,secret,svc", "-n", namespace, "-o", "name"]
    async with cli.running(*command, "--kubeconfig", proxy.kubeconfig):
        await until(lambda: cli.err)
        assert "retrying" in cli.err[0]
        proxy.heal()
        await until(lambda: "ktrio: no objects yet; waiting" in cli.err)
        told = len(cli.err)
        proxy.refuse()
        proxy.cut()
        await until(lambda: any("failure 2" in line for line in cli.err[told:]))
        assert len({line.split(": ")[1] for line in cli.err[told:]}) == 1
        proxy.heal()
        await configmaps.create(configmap("a"))
        assert await cli.lines(1) == ["configmap/a"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-n shop logs web", "logs web -n shop"),
        ("--context=c -A -w watch pods", "watch pods --context c -A -w"),
        ("-n watch logs watch", "logs watch -n watch"),
        ("-fn logs logs web", "logs web -f -n logs"),
        ("-nshop -f logs web", "logs web -f -n shop"),
        ("logs web --follow=true --timestamps=false --prefix=false", "logs web -f --no-prefix"),
    ],
)
def test_flags_may_come_before_the_command(typed, meant):
    assert _cli._parse(typed.split())[::2] == _cli._parse(meant.split())[::2]


async def test_label_columns_and_no_headers(cli, watch, configmaps):
    await configmaps.create(configmap("a", {"example.com/app": "x", "app": "y"}))
    async with cli.running(*watch, "-w", "-L", "example.com/app,absent", "-L", "app"):
        head, row = await cli.lines(2)
    assert head.split()[-3:] == ["APP", "ABSENT", "APP"]
    assert row[head.index("APP") :].split() == ["x", "y"]
    async with cli.running(*watch, "--no-headers"):
        assert (await cli.lines(1))[0].split()[:2] == ["ADDED", "a"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("watch pods --live -o json", "--live cannot be combined with -o json"),
        ("watch pods --live --resume-file f", "--resume-file"),
        ("watch pods --live --watch-only", "--watch-only"),
        ("watch pods --live --timestamps", "--timestamps"),
        ("watch pods --show-labels -o name", "--show-labels cannot"),
        ("watch pod/a b", "RESOURCE/NAME"),
        ("watch pods svc/b", "RESOURCE/NAME"),
        ("watch pods,svc/b", "RESOURCE/NAME"),
        ("watch pod/", "RESOURCE/NAME"),
        ("watch pods,", "empty resource"),
        ("watch pods -n a,,b", "empty namespace"),
        ("watch pods --as-group g", "needs --as"),
        ("watch pods -L a -o json", "-L cannot"),
        ("watch pods --live --no-headers", "--no-headers"),
        ("watch pods -o jsonpath", "invalid choice"),
        ("watch pods -o jsonpath=", "invalid choice"),
        ("watch pods -o json=x", "invalid choice"),
        ("watch pods -o jsonpath={.a", "unclosed action"),
        ("watch pods -o jsonpath={.a[}", "error parsing jsonpath"),
        ("watch pods -o jsonpath={end}", "no range"),
        ("watch pods -o custom-columns=NAME", "expected <header>:<json-path-expr>"),
        ("-n shop", "give a command"),
        ("-n logs", "give a command"),
        ("-n shop lgos web", "invalid choice: 'lgos'"),
        ("wacth logs", "invalid choice: 'wacth'"),
        ("-n shop crd m", "unrecognized arguments"),
        ("logs", "give a pod"),
        ("logs web a -c b", "only one of -c"),
        ("logs web a --all-containers", "--all-containers cannot"),
        ("logs web --since 1s --since-time 2030-01-01T00:00:00Z", "--since cannot"),
        ("logs web --since-time 2030-01-01T00:00:00", "with a zone"),
        ("logs web -n a -n b", "one namespace"),
        ("logs deploy/", "RESOURCE/NAME"),
        ("logs web -l a=b", "not both"),
        ("logs web -A", "one namespace"),
        ("logs deploy/web -n a,b", "one namespace"),
        ("logs web -f -p", "--previous cannot"),
        ("logs web -o json --prefix", "--prefix cannot"),
        ("logs web --since 5", "not a duration"),
        ("logs web --since=-5m", "not a duration"),
        ("logs web --since 99999999999999h", "not a duration"),
        ("logs web --tail -2", "at least -1"),
        ("logs web --max-log-requests 0", "at least 1"),
    ],
)
def test_a_bad_combination_exits_with_2(arguments, message, capfd, monkeypatch):
    monkeypatch.setattr("warnings.showwarning", None)  # main replaces it
    monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)
    with pytest.raises(SystemExit, match="2"):
        _cli.main(arguments.split())
    out, err = capfd.readouterr()
    assert out == ""
    assert re.fullmatch(f"ktrio: error: .*{message}.*\n", err)
