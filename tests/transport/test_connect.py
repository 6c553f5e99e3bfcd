"""What `connect` and its settings refuse, and a transport of the user's own."""

import asyncio
import ssl

import httpx
import pytest
import trustme

import ktrio
from tests.config.helpers import all_text, serve, server_context, take_head
from tests.scripted import Script
from tests.transport.test_http1 import OK

SERVER = "http://127.0.0.1:1"


def test_under_asyncio_the_error_says_that_trio_is_needed():
    async def main():
        async with ktrio.connect(ktrio.Config(server=SERVER)):
            pass

    with pytest.raises(RuntimeError, match=r"need Trio.*ktrio\.aio.*ktrio\.blocking"):
        asyncio.run(main())


async def test_tls_is_the_job_of_a_given_transport(nursery):
    async def answer(stream):
        await take_head(stream)
        await stream.send_all(OK)

    ca = trustme.CA()
    port = await serve(nursery, answer, tls=server_context(ca, "127.0.0.1"))
    config = ktrio.Config(server=f"https://127.0.0.1:{port}", ca_data=ca.cert_pem.bytes())
    async with httpx.AsyncHTTPTransport() as bare, ktrio.connect(config, transport=bare) as client:
        with pytest.raises(ktrio.CertificateError, match=r"verify failed.*that transport's job"):
            await client.raw("GET", "/")
    context = ssl.create_default_context(cadata=config.ca_data.decode())
    async with (
        httpx.AsyncHTTPTransport(verify=context) as trusting,
        ktrio.connect(config, transport=trusting) as client,
    ):
        assert (await client.raw("GET", "/")).text == "ok"


@pytest.mark.parametrize(
    "options",
    [
        {"kubeconfig": {"clusters": []}},
        {"context": 1},
        {"namespace": 1},
        {"field_manager": 1},
        {"timeout": None},
        {"retry": 3},
        {"transport": httpx.BaseTransport()},
        {"transport": httpx.AsyncHTTPTransport},
    ],
    ids=lambda options: next(iter(options)),
)
async def test_connect_names_a_bad_argument(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        async with ktrio.connect(**options):
            pass


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"method": None}, "method must be a str"),
        ({"path": b"/"}, "path must be a str"),
        ({"params": "a=b"}, "params must be"),
        ({"params": ["ab"]}, "params must be"),
        ({"headers": [("a", "b")]}, "headers must be a Mapping"),
        ({"headers": {"a": 1}}, "header 'a' must be a str"),
        ({"content": {"a": "b"}}, "content must be bytes"),
    ],
)
async def test_raw_names_a_bad_argument_and_sends_nothing(options, match):
    script = Script()
    async with script.connect() as client:
        with pytest.raises(ValueError, match=match):
            await client.raw(**{"method": "POST", "path": "/"} | options)
        with pytest.raises(ValueError, match="api_version must be a str"):
            client.resource(api_version=1, kind="Pod")
    assert script.requests == []


async def test_raw_sends_one_content_type_however_it_is_spelled():
    script = Script()
    async with script.connect() as client:
        await client.raw("PATCH", "/", json={}, headers={"Content-Type": "a/b"})
    assert script.requests[0].request.headers.get_list("content-type") == ["a/b"]


NEEDED = {
    ktrio.Config: {"server": SERVER},
    ktrio.ExecPlugin: {"command": "login"},
    ktrio.Impersonation: {"user": "ann"},
    ktrio.load_config: {},
}


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (ktrio.Config, "server", None),
        (ktrio.Config, "namespace", None),
        (ktrio.Config, "token", b"s3cret"),
        (ktrio.Config, "password", b"s3cret"),
        (ktrio.Config, "ca_file", 3),
        (ktrio.Config, "client_key_data", ["s3cret"]),
        (ktrio.Config, "insecure_skip_tls_verify", "false"),
        (ktrio.Config, "exec_plugin", {"command": "s3cret"}),
        (ktrio.Config, "impersonate", "ann"),
        (ktrio.ExecPlugin, "command", ["login", "s3cret"]),
        (ktrio.ExecPlugin, "args", ["--port", 1]),
        (ktrio.ExecPlugin, "env", {"A": 1}),
        (ktrio.ExecPlugin, "timeout", "5"),
        (ktrio.Impersonation, "user", None),
        (ktrio.Impersonation, "uid", 1000),
        (ktrio.Impersonation, "groups", [1]),
        (ktrio.Impersonation, "extra", ["a"]),
        (ktrio.load_config, "kubeconfig", {"token": "s3cret"}),
        (ktrio.load_config, "context", 1),
        (ktrio.load_config, "service_account_dir", None),
    ],
)
def test_a_setting_of_the_wrong_type_is_named_and_not_quoted(make, name, value):
    with pytest.raises(ValueError, match=f"{name} must be") as caught:
        make(**NEEDED[make] | {name: value})
    assert "s3cret" not in all_text(caught.value)
