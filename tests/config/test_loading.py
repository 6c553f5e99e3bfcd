"""Finding, merging and checking settings. Nothing here dials."""

import os

import attrs
import httpx
import pytest

import ktrio
from ktrio._config import Config, ExecPlugin, Impersonation, load_config
from ktrio._core._errors import ConfigError
from tests.config.helpers import V1, all_text, b64, document, write

SECRET = "hunter2"


@pytest.fixture
def account(tmp_path, monkeypatch):
    """A pod's environment and its service-account folder."""
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "10.96.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    for name, content in {"token": "t", "ca.crt": "c", "namespace": "pods\n"}.items():
        write(tmp_path / "account" / name, content)
    return tmp_path / "account"


def test_explicit_path_then_variable_then_home_then_pod(tmp_path, monkeypatch, account):
    def namespace(*path):
        return load_config(*path, service_account_dir=account).namespace

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", "")
    assert namespace() == "pods"
    write(tmp_path / ".kube/config", document(namespace="home"))
    assert namespace() == "home"
    monkeypatch.setenv("KUBECONFIG", str(write(tmp_path / "a", document(namespace="variable"))))
    assert namespace() == "variable"
    assert namespace(write(tmp_path / "b", document(namespace="explicit"))) == "explicit"
    assert namespace("~/b") == "explicit"
    with pytest.raises(ConfigError, match="gone: no such file"):
        namespace(tmp_path / "gone")


def test_first_file_to_set_a_value_or_name_an_entry_wins_whole(tmp_path, monkeypatch):
    a = write(tmp_path / "a/config", {"users": [{"name": "c", "user": {"tokenFile": "token"}}]})
    b = document({"certificate-authority": "../ca"}, {"as": "ignored"}, namespace="b")
    files = [a, "", tmp_path / "gone", write(tmp_path / "b/config", b)]
    files.append(write(tmp_path / "c", document(name="later", namespace="later")))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert load_config() == Config(
        server="https://kube.test",
        namespace="b",
        token_file=tmp_path / "a/token",
        ca_file=tmp_path / "ca",
    )
    assert load_config(context="later").namespace == "later"


@pytest.mark.parametrize(("command", "found"), [("aws", "aws"), ("./bin/aws", "{}/bin/aws")])
def test_only_a_command_with_a_separator_is_relative(tmp_path, monkeypatch, command, found):
    section = {"apiVersion": V1, "command": command, "env": None, "args": None}
    write(tmp_path / "config", document(user={"exec": section}))
    monkeypatch.chdir(tmp_path)
    assert load_config("config").exec_plugin == ExecPlugin(command=found.format(tmp_path))


@pytest.mark.parametrize(
    ("given", "server"),
    [
        ("https://host.example/k8s/clusters/c1/", "https://host.example/k8s/clusters/c1"),
        ("HTTPS://Host.Example:443/ ", "https://host.example"),
        ("https://[FD00:0::1]:6443", "https://[fd00::1]:6443"),
        ("https://bücher.example/a b%2F", "https://xn--bcher-kva.example/a%20b%2F"),
        ("localhost:8080", "http://localhost:8080"),
    ],
)
def test_server_is_normalised(tmp_path, given, server):
    assert load_config(write(tmp_path / "config", document({"server": given}))).server == server


def test_no_credential_is_loaded_for_a_plain_http_server(tmp_path):
    content = document({"server": "http://kube.test"}, {"token": SECRET, "as": "ann"})
    expected = Config(server="http://kube.test", impersonate=Impersonation(user="ann"))
    assert load_config(write(tmp_path / "config", content)) == expected
    assert load_config(write(tmp_path / "config", content | {"users": None})).token is None


def test_login_in_the_server_url_becomes_basic_auth(tmp_path):
    path = write(tmp_path / "config", document({"server": "https://ann:p%40ss@kube.test"}))
    assert load_config(path) == Config(server="https://kube.test", username="ann", password="p@ss")


def test_pod_settings(account, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "fd00::1")
    assert load_config(service_account_dir=account) == Config(
        server="https://[fd00::1]:6443",
        namespace="pods",
        ca_file=account / "ca.crt",
        token_file=account / "token",
    )
    (account / "namespace").unlink()
    assert load_config(service_account_dir=account).namespace == "default"
    monkeypatch.setenv("POD_NAMESPACE", "chosen")
    assert load_config(service_account_dir=account).namespace == "chosen"


def test_in_a_pod_a_context_without_a_namespace_takes_the_pods(account, tmp_path):
    for given, taken in [(None, "pods"), ("default", "default")]:
        path = write(tmp_path / "config", document(namespace=given))
        config = load_config(path, service_account_dir=account)
        assert (config.server, config.namespace) == ("https://kube.test", taken)


def test_a_chosen_context_never_falls_back_to_the_pod(account):
    with pytest.raises(ConfigError, match="there is no context 'prod'"):
        load_config(context="prod", service_account_dir=account)


def test_a_named_kubeconfig_never_falls_back_to_the_pod(account, tmp_path, monkeypatch):
    cure = "leave KUBECONFIG unset or empty"
    with pytest.raises(ConfigError, match=f"no kubeconfig at .*absent, .*{cure}"):
        load_config(service_account_dir=account)
    for content in (document() | {"current-context": ""}, ""):
        path = write(tmp_path / "config", content)
        with pytest.raises(ConfigError, match=f"no current-context .*{cure}"):
            load_config(path, service_account_dir=account)
        monkeypatch.setenv("KUBECONFIG", str(path))
        with pytest.raises(ConfigError, match="no current-context"):
            load_config(service_account_dir=account)


def test_finding_nothing_says_where_it_looked(account, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "https")
    with monkeypatch.context() as unset:
        unset.setenv("HOME", str(account))
        unset.delenv("KUBECONFIG")
        with pytest.raises(ConfigError, match=r"in-cluster settings .* server is not a URL"):
            load_config(service_account_dir=account)
    (account / "token").unlink()
    with pytest.raises(ConfigError, match=r"absent, and no service-account token at .*/token"):
        load_config(service_account_dir=account)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    with pytest.raises(ConfigError, match=r"no kubeconfig at .*absent, and this is not a pod"):
        load_config(service_account_dir=account)


def plugin_user(**keys):
    return document(user={"exec": {"apiVersion": V1, "command": "login"} | keys})


BAD_FILES = {
    "no current-context is set.*there are no contexts": "",
    "no current-context is set.*the contexts are 'c'": document() | {"current-context": None},
    "no context is named 'x'; the contexts are 'c'": document() | {"current-context": "x"},
    "context 'c': no cluster is named 'c'; there are no": document() | {"clusters": None},
    "context 'c': no user is named 'c'": document() | {"users": []},
    "two users are named 'c'": document() | {"users": [{"name": "c"}, {"name": "c"}]},
    r"users\[0\]: name must be text, not true or false; put it in quotes": "users: [{name: no}]",
    "clusters must be a list, not a mapping": {"clusters": {"c": SECRET}},
    r"users\[0\] must be a mapping, not text": {"users": [SECRET]},
    "not a kubeconfig: it holds text": SECRET,
    "not a kubeconfig: its kind": {"kind": "Secret"},
    "document 1, line 2: not valid YAML": f"a: 1\ntoken: {SECRET}: x",
    "larger than the limit of 16 MiB": b"#" * (17 << 20),
    "document 1, line .*aliases expand": "a0: &a0 x\n"
    + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)),
    "cluster 'c': server is not set": document({"server": None}),
    "cluster 'c': server is not a URL": document({"server": f"https://me:{SECRET}"}),
    "cluster 'c': server is not a URL.*brackets": document({"server": "https://fd00::1:6443"}),
    "cluster 'c': proxy-url is not a URL": document({"proxy-url": f"ftp://me:{SECRET}@p"}),
    "cluster 'c': tls-server-name is not": document({"tls-server-name": "a..b"}),
    "cluster 'c': insecure.* without quotes": document({"insecure-skip-tls-verify": "true"}),
    "cluster 'c': insecure.* exclude each other": document(
        {"insecure-skip-tls-verify": True, "certificate-authority": "ca"}
    ),
    "cluster 'c': certificate-authority is given both": document(
        {"certificate-authority": "ca", "certificate-authority-data": b64(b"ca")}
    ),
    "cluster 'c': .*view --raw": document({"certificate-authority-data": "DATA+OMITTED"}),
    "user 'c': client-key-data is not base64; encode": document(
        user={"client-key-data": f"-----BEGIN {SECRET}"}
    ),
    "user 'c': a file's name holds PEM": document(user={"client-key": f"-----BEGIN {SECRET}"}),
    "user 'c': client-certificate needs a client-key": document(user={"client-certificate": "c"}),
    "user 'c': a token and a username": document(user={"token": SECRET, "username": "ann"}),
    "user 'c': token holds a line break": document(user={"token": f"{SECRET}\nHost: x"}),
    "user 'c': token must be text, not a list": document(user={"token": [SECRET]}),
    "user 'c': impersonation needs a user": document(user={"as-groups": ["g"]}),
    "user 'c': an impersonated name holds": document(user={"as": "a", "as-groups": ["g\r\n"]}),
    "user 'c': auth-provider 'gcp' .* gke-gcloud-auth-plugin": document(
        user={"auth-provider": {"name": "gcp", "config": {"access-token": SECRET}}}
    ),
    "user 'c': exec needs a command": plugin_user(command=None),
    "user 'c': exec apiVersion must be": plugin_user(apiVersion=f"{V1}alpha1"),
    "user 'c': exec interactiveMode must be": plugin_user(interactiveMode="never"),
    r"user 'c': exec: args\[1\] must be text": plugin_user(args=[SECRET, 1]),
    "user 'c': each exec env entry needs a name": plugin_user(env=[{"value": SECRET}]),
    "user 'c': exec .* NUL": plugin_user(args=["\0"]),
    "context 'c': namespace '..' is not": document(namespace=".."),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_error_names_file_entry_and_cause_but_no_secret(tmp_path, message):
    with pytest.raises(ConfigError, match=f"/config: {message}") as caught:
        load_config(write(tmp_path / "config", BAD_FILES[message]))
    assert SECRET not in all_text(caught.value)


def test_folder_or_text_in_place_of_a_path(tmp_path):
    with pytest.raises(ConfigError, match="cannot be read: Is a directory"):
        load_config(tmp_path)
    with pytest.raises(ConfigError, match="path of a file, not its text") as caught:
        load_config(f"users:\n- user: {{token: {SECRET}}}")
    assert SECRET not in all_text(caught.value)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_wrong_type_anywhere_is_a_config_error_or_harmless(tmp_path):
    content = plugin_user(args=["a"], env=[{"name": "A", "value": "b"}], provideClusterInfo=True)
    content["users"][0]["user"] |= {"as": "a", "as-groups": ["g"], "as-user-extra": {"k": ["v"]}}
    content["clusters"][0]["cluster"]["extensions"] = [{"name": "e", "extension": {}}]
    messages = []
    for parent, key in places(content):
        original = parent[key]
        for parent[key] in (None, 1.5, True, "\0", ["x"], {"x": "y"}):
            try:
                load_config(write(tmp_path / "config", content))
            except ConfigError as error:
                messages.append(str(error))
        parent[key] = original
    assert len(messages) > 100
    assert all(message.startswith(f"{tmp_path}/config: ") for message in messages)


def test_config_in_code_is_a_frozen_value_that_hides_its_secrets():
    config = Config(
        server="https://kube.test/",
        token=SECRET,
        client_certificate_data=SECRET,
        client_key_data=SECRET,
        proxy_url=f"http://me:{SECRET}@proxy.test",
        exec_plugin=ExecPlugin(command="login", args=[SECRET], env={"A": SECRET}),
    )
    assert SECRET not in repr(config) + repr(Config(server=config.server, password=SECRET))
    assert {config, attrs.evolve(config)} == {config}
    with pytest.raises(AttributeError):
        config.server = "https://other.test"


def test_config_in_code_is_checked():
    with pytest.raises(ConfigError, match="server is not a URL"):
        Config(server="kube.test:6443")
    with pytest.raises(ConfigError, match="server holds a login"):
        Config(server="https://me:pw@kube.test")
    with pytest.raises(ConfigError, match="lists, not one string"):
        ExecPlugin(command="aws", args="eks get-token")
    with pytest.raises(ConfigError, match="timeout must be above 0"):
        ExecPlugin(command="aws", timeout=0)


@pytest.mark.parametrize(("given", "taken"), [({"namespace": "shop"}, "shop"), (None, "pods")])
def test_in_a_pod_a_context_with_only_a_namespace_is_the_service_account(
    given, taken, account, tmp_path
):
    settings = {"current-context": "c", "contexts": [{"name": "c", "context": given}]}
    config = load_config(write(tmp_path / "config", settings), service_account_dir=account)
    assert (config.token_file, config.namespace) == (account / "token", taken)


@pytest.mark.parametrize("given", [{"cluster": "prod"}, {"user": "ann"}])
def test_but_not_one_that_names_a_cluster_or_a_user(given, account, tmp_path):
    settings = {"current-context": "c", "contexts": [{"name": "c", "context": given}]}
    with pytest.raises(ConfigError, match="no cluster is named"):
        load_config(write(tmp_path / "config", settings), service_account_dir=account)


@pytest.mark.parametrize(("disabled", "asked"), [(True, "identity"), (False, "gzip")])
async def test_disable_compression(disabled, asked, tmp_path):
    path = write(tmp_path / "config", document({"disable-compression": disabled}))
    echo = httpx.MockTransport(lambda r: httpx.Response(200, text=r.headers["accept-encoding"]))
    async with ktrio.connect(path, transport=echo) as client:
        assert (await client.raw("GET", "/")).text == asked


def test_the_contexts_of_all_files_are_listed_even_if_broken(tmp_path, monkeypatch):
    assert ktrio.load_contexts() == []
    broken = {"contexts": [{"name": "a", "context": {"cluster": "gone"}}, {"name": "z"}]}
    paths = [
        write(tmp_path / "first", document(name="z", namespace="shop")),
        write(tmp_path / "second", broken),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
    assert ktrio.load_contexts() == [
        ktrio.KubeconfigContext(name="a", cluster="gone", user="", namespace=None, current=False),
        ktrio.KubeconfigContext(name="z", cluster="z", user="z", namespace="shop", current=True),
    ]
    with pytest.raises(ConfigError, match="no such file"):
        ktrio.load_contexts(tmp_path / "absent")


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *(("insecure_skip_tls_verify", flag) for flag in (1, None, "", "true", "false")),
        *((name, False) for name in ("token", "ca_file", "ca_data", "exec_plugin", "impersonate")),
        ("password", 1234),
    ],
)
def test_a_setting_of_a_wrong_type_is_named(setting, value):
    with pytest.raises(ValueError, match=f"^{setting} must be"):
        Config(server="https://kube.test", **{setting: value})
