"""A kubeconfig that someone else wrote gets nothing of this machine's."""

import json

import pytest

import ktrio
from ktrio import Config, ConfigError
from ktrio.models.core_v1 import Secret
from tests.config.helpers import V1, all_text, document


async def test_a_kubeconfig_in_a_secret_connects(cluster, client):
    secrets = client.resource(Secret)
    await secrets.create(
        {"metadata": {"name": "remote"}, "stringData": {"value": cluster.kubeconfig.read_text()}}
    )
    config = Config.from_kubeconfig((await secrets.get("remote")).data["value"])
    assert config == ktrio.load_config(cluster.kubeconfig)
    async with ktrio.connect(config, namespace=client.namespace) as remote:
        assert len(await remote.resource(Secret).list()) == 1


@pytest.mark.parametrize("server", ["https://kube.test", "http://kube.test"])
@pytest.mark.parametrize(
    ("cluster", "user", "key"),
    [
        ({}, {"exec": {"apiVersion": V1, "command": "true"}}, "exec"),
        ({}, {"exec": {}, "token": "hunter2"}, "exec"),
        ({}, {"tokenFile": "token"}, "tokenFile"),
        ({}, {"client-certificate": "crt"}, "client-certificate"),
        ({}, {"client-key": "key"}, "client-key"),
        ({"certificate-authority": "ca"}, {}, "certificate-authority"),
    ],
)
def test_a_program_or_a_file_is_refused(server, cluster, user, key):
    with pytest.raises(ConfigError, match=f"'c': {key} is refused") as caught:
        Config.from_kubeconfig(json.dumps(document({"server": server, **cluster}, user)))
    assert "hunter2" not in all_text(caught.value)


def test_an_oidc_login_is_only_its_token():
    user = {"auth-provider": {"name": "oidc", "config": {"id-token": "t"}}}
    config = Config.from_kubeconfig(json.dumps(document(user=user)))
    assert config == Config(server="https://kube.test", token="t")


def test_nothing_comes_from_the_pod(monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    monkeypatch.setenv("POD_NAMESPACE", "ours")
    unchosen = json.dumps(document() | {"current-context": None})
    assert Config.from_kubeconfig(unchosen, "c") == Config(server="https://kube.test")
    bare = {"current-context": "c", "contexts": [{"name": "c", "context": {"namespace": "a"}}]}
    for data, cause in [
        (unchosen, "no current-context .* the contexts are 'c'"),
        (b"", "no current-context"),
        (json.dumps(bare), "no cluster is named"),
        ("path/to/config", "the given kubeconfig: not a kubeconfig"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            Config.from_kubeconfig(data)
    with pytest.raises(ValueError, match="data must be a kubeconfig's content, not dict"):
        Config.from_kubeconfig(document())
