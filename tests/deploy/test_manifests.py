import json

import pytest
import trio

import ktrio
from ktrio.models.core_v1 import ConfigMap, Namespace
from tests.real import configmap, crd, define, new_group

AWKWARD = """\
---
# only a comment
---
apiVersion: API_VERSION
kind: Widget
metadata: {name: scalars}
spec:
  op: =
  when: 2024-01-01T10:00:00Z
  day: 2024-01-01
  clock: 12:30
  mode: 0644
  switches: [yes, n, "on", Off]
  numbers: [1e3, 0x1F, 1_000, 1.0, 9007199254740993]
  80: port
  text: "é 😀"
  base: &base {a: 1}
  merged: {<<: *base, b: 2}
  script: |
    one
      two
---
---
apiVersion: v1
kind: List
items:
- {apiVersion: API_VERSION, kind: Widget, metadata: {name: listed, labels: {a: b}}, spec: {}}
"""


def typed(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", **configmap(name, **data)}


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
async def test_we_store_what_kubectl_stores(cluster, client, tmp_path, encoding, newline):
    widgets, file = await define(client), tmp_path / "awkward.yaml"
    text = AWKWARD.replace("API_VERSION", (await widgets.resolve()).api_version)
    file.write_text(text, encoding=encoding, newline=newline)

    async def stored():
        objects = await widgets.delete_all(everything=True)
        return json.dumps([(o.metadata.name, o.metadata.labels, o["spec"]) for o in objects])

    kubectl = cluster.binary("kubectl")
    command = [kubectl, "--kubeconfig", cluster.kubeconfig, "--cache-dir", tmp_path / "cache"]
    options = ["--server-side", "--validate=false", "-n", client.namespace, "-f", file]
    await trio.run_process([*command, "apply", *options], capture_stdout=True)
    theirs = await stored()
    await ktrio.apply_all(client, ktrio.load_manifests(file))
    assert await stored() == theirs
    assert '"clock": "12:30"' in theirs
    assert '"mode": 420' in theirs


async def test_namespaces_and_crds_go_first_whatever_the_order(client, namespace):
    group, place = new_group(), f"{namespace}-new"
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget"}
    objects = [
        {**widget, "metadata": {"name": "w", "namespace": place}},
        ktrio.from_dict(ConfigMap, typed("c")),
        crd(group),
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": place}},
    ]
    stored = await ktrio.apply_all(client, objects)
    assert [obj.metadata.namespace for obj in stored] == [place, namespace, None, None]
    assert isinstance(stored[3], Namespace)


async def test_a_crd_whose_names_are_taken_fails_at_once(client):
    group = new_group()
    await ktrio.apply_all(client, [crd(group, "First", shortNames=["taken"])])
    with pytest.raises(ktrio.ManifestError, match=r"object 1: the names of the CRD .* are refused"):
        await ktrio.apply_all(client, [crd(group, "Second", shortNames=["taken"])])


@pytest.mark.parametrize(
    ("second", "error", "match"),
    [
        ("a: [", ktrio.ManifestError, "line"),
        ("kind: ConfigMap", ktrio.ManifestError, "apiVersion is missing"),
        ("- a", ktrio.ManifestError, "not a list"),
        ("{apiVersion: v1, kind: List, items: [3]}", ktrio.ManifestError, "item 1: expected"),
        ("{apiVersion: v1, kind: Pod}", ktrio.ManifestError, "metadata.name is missing"),
        ("{apiVersion: v1, kind: Pod, metadata: {name: ..}}", ktrio.ManifestError, "valid name"),
        ("{apiVersion: v1, kind: Pdo, metadata: {name: a}}", ktrio.UnknownResource, "no kind"),
    ],
)
async def test_a_bad_document_is_named_before_anything_is_written(
    client, tmp_path, second, error, match
):
    file = tmp_path / "set.yaml"
    file.write_text(f"{json.dumps(typed('first'))}\n---\n{second}\n")
    with pytest.raises(error, match=rf"set\.yaml.*document 2.*{match}"):
        await ktrio.apply_all(client, ktrio.load_manifests(file))
    assert await client.resource(ConfigMap).list() == []


async def test_the_servers_refusal_names_the_document_and_a_dry_run_stores_nothing(client):
    manifests = ktrio.load_manifests(text=json.dumps(typed("good")) + json.dumps(typed("BAD")))
    with pytest.raises(ktrio.Invalid, match="<text>, document 2: apply configmaps"):
        await ktrio.apply_all(client, manifests, dry_run=True)
    assert await client.resource(ConfigMap).list() == []


def test_folders_are_read_in_order(tmp_path):
    (tmp_path / "deeper").mkdir()
    for path in ("b.json", "a.yml", "deeper/c.yaml", "notes.txt"):
        (tmp_path / path).write_text(json.dumps(typed(path)))

    def names(**options):
        return [m.object.metadata.name for m in ktrio.load_manifests(tmp_path, **options)]

    assert names() == ["a.yml", "b.json"]
    assert names(recursive=True) == ["a.yml", "b.json", "deeper/c.yaml"]


def test_a_missing_file_or_an_empty_folder_is_named(tmp_path):
    with pytest.raises(ktrio.ManifestError, match=r"absent\.yaml"):
        ktrio.load_manifests(tmp_path / "absent.yaml")
    with pytest.raises(ktrio.ManifestError, match="the folder has no"):
        ktrio.load_manifests(tmp_path)


def test_a_typed_list_lends_its_kind_to_its_items():
    text = "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}]}"
    (manifest,) = ktrio.load_manifests(text=text)
    assert (type(manifest.object), manifest.source) == (ConfigMap, "<text>, document 1, item 1")


@pytest.mark.parametrize(
    "text", ["", "# only a comment\n---\n", "{apiVersion: v1, kind: List, items: []}"]
)
def test_manifests_without_an_object_give_a_warning(text, tmp_path):
    (tmp_path / "empty.yaml").write_text(text)
    with pytest.warns(ktrio.ApiWarning, match=r"no object in .*empty\.yaml") as caught:
        assert ktrio.load_manifests(tmp_path / "empty.yaml") == []
    assert caught[0].filename == __file__
    assert len(ktrio.load_manifests(tmp_path, text=json.dumps(typed("a")))) == 1
