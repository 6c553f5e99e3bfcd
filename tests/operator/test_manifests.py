"""What follows from an Operator's declarations."""

import copy

import pytest
import trustme

import ktrio
from ktrio._core import parse_documents
from ktrio._operator import granted_rules
from ktrio.models.apps_v1 import Deployment
from ktrio.models.core_v1 import ConfigMap, Node, Pod, Secret
from ktrio.models.rbac_v1 import PolicyRule
from ktrio.webhooks import Webhooks
from tests.operator.support import App

LEASES = {"leases": "create delete get list update watch"}


class AppV2(App, api_version="operators.example.com/v2", kind="App"):
    extra: int = 0


async def nothing(*_):
    pass


def hooks(*, converts=False):
    hooks = Webhooks()
    hooks.validate(App, nothing)
    if converts:
        hooks.convert(App, AppV2, nothing)
        hooks.convert(AppV2, App, nothing)
    return hooks


def operator(**options):
    return ktrio.Operator("apps", **{"controllers": [ktrio.Controller(App, nothing)], **options})


def by_kind(operator, **options):
    return {obj.kind: obj for obj in operator.manifests(image="app:1", namespace="home", **options)}


def rights(operator):
    def name(rule):
        return " ".join(
            [*rule.get("resources", rule.get("nonResourceURLs")), *rule.get("resourceNames", ())]
        )

    granted = granted_rules(operator, "home")
    return {
        place: {name(r): " ".join(r["verbs"]) for r in rules} for place, rules in granted.items()
    }


def test_the_rights_are_those_that_the_declarations_need():
    controller = ktrio.Controller(
        App,
        nothing,
        owns=[Secret],
        reads=[ConfigMap],
        watches=[(Node, lambda node: [])],
        finalizer="example.com/x",
        cleanup=nothing,
    )
    assert rights(operator(controllers=[controller])) == {
        None: {
            "apps": "get list patch watch",
            "apps/status": "update",
            "apps/finalizers": "update",
            "secrets": "create delete get list patch watch",
            "configmaps": "list watch",
            "nodes": "list watch",
            "events": "create patch",
        },
        "home": LEASES,
    }


def test_with_namespaces_there_is_no_cluster_role():
    limited = operator(namespaces=["a", "b"])
    each = {"apps": "list watch", "apps/status": "update", "events": "create patch"}
    assert rights(limited) == {"a": each, "b": each, "home": LEASES}
    assert not {"ClusterRole", "ClusterRoleBinding"} & by_kind(limited).keys()


def test_what_has_no_namespace_stays_in_the_cluster_role():
    rules = [
        PolicyRule(api_groups=[""], resources=["pods/log", "namespaces"], verbs=["get"]),
        {"nonResourceURLs": ["/metrics"], "verbs": ["get"]},
    ]
    nodes = operator(controllers=[ktrio.Controller(Node, nothing)], rules=rules, namespaces=["a"])
    assert rights(nodes) == {
        None: {
            "nodes": "list watch",
            "nodes/status": "update",
            "namespaces": "get",
            "/metrics": "get",
        },
        "a": {"pods/log": "get"},
        "default": {"events": "create patch"},
        "home": LEASES,
    }


def test_the_rights_for_certificates_are_limited_by_name():
    assert rights(operator(controllers=[], crds=[(App, AppV2)], webhooks=hooks(converts=True))) == {
        None: {
            "validatingwebhookconfigurations apps": "list patch watch",
            "customresourcedefinitions apps.operators.example.com": "list patch watch",
        },
        "home": {"secrets apps-certificates": "create list patch watch", **LEASES},
    }


@pytest.mark.parametrize("finished", [False, True])
def test_a_converted_crd_calls_the_service_and_readiness_does_not_wait_for_it(finished):
    elsewhere = ktrio.WebhookAddress(url="https://example.com")
    crd = ktrio.crd_for(App, AppV2, short_names=["ap"], conversion=elsewhere)
    before = copy.deepcopy(crd)
    found = by_kind(
        operator(crds=[crd if finished else (App, AppV2)], webhooks=hooks(converts=True))
    )
    service = found["CustomResourceDefinition"].spec.conversion.webhook.client_config.service
    assert (service.namespace, service.name, service.path) == ("home", "apps", "/convert")
    [container] = found["Deployment"].spec.template.spec.containers
    assert container.readiness_probe.http_get.path == "/readyz/webhooks"
    assert crd == before


@pytest.mark.parametrize("trust", ["ca_bundle", "cert_manager"])
def test_certificates_of_ones_own_are_mounted_and_need_no_right(trust):
    given = trustme.CA().cert_pem.bytes() if trust == "ca_bundle" else "home/mine"
    found = by_kind(
        operator(webhooks=hooks(), namespaces=["a"]), tls_secret="mine", **{trust: given}
    )
    assert "ClusterRole" not in found
    configuration = found["ValidatingWebhookConfiguration"]
    if trust == "ca_bundle":
        assert configuration.webhooks[0].client_config.ca_bundle == given
        assert not configuration.metadata.annotations
    else:
        assert configuration.metadata.annotations == {"cert-manager.io/inject-ca-from": given}
    pod = found["Deployment"].spec.template.spec
    assert pod.containers[0].args == ["run", "--cert-dir=/certs"]
    assert pod.volumes[-1].secret.secret_name == "mine"


def test_making_them_changes_nothing_for_the_next_time():
    hooks = Webhooks()
    hooks.validate(Secret, nothing, match_conditions=["true"])
    apps = operator(crds=[App], webhooks=hooks)
    first = {kind: ktrio.to_dict(obj) for kind, obj in by_kind(apps).items()}
    apps.manifests(image="other:2", namespace="other")
    assert {kind: ktrio.to_dict(obj) for kind, obj in by_kind(apps).items()} == first
    assert len(first["ValidatingWebhookConfiguration"]["webhooks"][0]["matchConditions"]) == 2


def test_the_pod_outlasts_the_longest_grace_period():
    patient = operator(controllers=[ktrio.Controller(App, nothing, grace_period=100)])
    assert by_kind(patient)["Deployment"].spec.template.spec.termination_grace_period_seconds == 125


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crds": ["App"]}, "crds takes the class of a kind"),
        ({"crds": [()]}, "crds takes the class of a kind"),
        ({"crds": [Pod]}, "the group of a custom resource is a domain"),
        ({"crds": [App, AppV2]}, "twice: give a kind's versions as one tuple"),
        ({"crds": [(App, AppV2)]}, r"give its webhooks= a convert\(\)"),
        ({"crds": [ConfigMap()]}, "must be a CustomResourceDefinition"),
        ({"webhooks": Webhooks}, "webhooks takes a Webhooks"),
        ({"webhooks": hooks(converts=True)}, "its versions must be in crds"),
        ({"rules": ["pods"]}, "a PolicyRule or a dict"),
        ({"rules": [{"api_groups": [""]}]}, "a rule has no 'api_groups'"),
        ({"rules": [{"verbs": "get"}]}, "must be a list of strings"),
        ({"rules": [{"resources": ["pods"], "verbs": ["get"]}]}, "the core group is"),
        ({"rules": [{"apiGroups": [""], "resources": ["Pod"], "verbs": ["get"]}]}, "lower case"),
        ({"rules": [{"apiGroups": ["apps/v1"], "resources": ["x"], "verbs": ["get"]}]}, "no API"),
    ],
)
def test_a_wrong_declaration_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        operator(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": ""}, "image must be"),
        ({"namespace": "a'b"}, "not a valid name for a namespace"),
        ({"replicas": 0}, "replicas"),
        ({"tls_secret": "mine"}, "goes with ca_bundle or cert_manager"),
        ({"cert_manager": "a/b"}, "goes with ca_bundle or cert_manager"),
        ({"tls_secret": "mine", "cert_manager": "a/b"}, "this operator has none"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        operator().manifests(**{"image": "app:1", "namespace": "home", **options})


def test_the_command_prints_them_as_edited(capsys):
    def edit(objects):
        [deployment] = (obj for obj in objects if isinstance(obj, Deployment))
        deployment.spec.template.spec.containers[0].env = [{"name": "N", "value": "1e3"}]

    apps = operator(crds=[App], webhooks=hooks())
    with pytest.raises(SystemExit, match=r"^0$"):
        apps.main(["manifests", "--image", "app:1", "-n", "home"], edit=edit)
    edit(expected := apps.manifests(image="app:1", namespace="home"))
    assert parse_documents(capsys.readouterr().out, "out") == list(map(ktrio.to_dict, expected))


@pytest.mark.parametrize(
    ("arguments", "edit", "message"),
    [
        (["--crds-only"], None, "needs its conversion webhook"),
        (["--image", "a", "--tls-secret", "s", "--ca-file", "absent.pem"], None, "absent.pem"),
        (["--image", "a"], lambda objects: objects[:1], "and return None"),
    ],
)
def test_the_command_says_what_is_wrong_in_one_line(capsys, arguments, edit, message):
    apps = operator(crds=[(App, AppV2)], webhooks=hooks(converts=True))
    with pytest.raises(SystemExit, match=r"^1$"):
        apps.main(["manifests", "-n", "home", *arguments], edit=edit)
    out, error = capsys.readouterr()
    assert (out, error.count("\n"), message in error) == ("", 1, True)


async def test_the_pod_passes_the_restricted_level(client):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    name = f"{client.namespace}-restricted"
    await client.resource("namespaces").create({"metadata": {"name": name, "labels": labels}})
    found = by_kind(operator(webhooks=hooks()), tls_secret="mine", cert_manager="a/b")
    pod = Pod(metadata={"name": "a"}, spec=found["Deployment"].spec.template.spec)
    pods = client.resource(Pod).in_namespace(name)
    await pods.create(pod, dry_run=True)
    pod.spec.containers[0].security_context.capabilities.drop = []
    with pytest.raises(ktrio.Forbidden, match="violates PodSecurity"):
        await pods.create(pod, dry_run=True)
