"""A write or a delete succeeds only if the reply is the object that it was about."""

import itertools

import pytest
import trio

import ktrio
from tests.scripted import Script, obj, reply

CALLS = {
    "create": lambda c: c.create(obj("a", 1)),
    "replace": lambda c: c.replace(obj("a", 1)),
    "apply": lambda c: c.apply(obj("a", 1)),
    "take_over": lambda c: c.apply(obj("a", 1), take_over=True),
    "patch": lambda c: c.patch_merge("a", {}),
    "update": lambda c: c.update("a", lambda _: None),
    "evict": lambda c: c.create(obj("a", 1), subresource="eviction"),
    "delete": lambda c: c.delete("a", missing_ok=True),
    "delete_all": lambda c: c.delete_all(everything=True),
}
STRANGERS = {
    "login": {"error": "login required"},
    "kind": {"apiVersion": "v1", "kind": "Secret", **obj("a", 1)},
    "name": {"apiVersion": "v1", "kind": "ConfigMap", **obj("b", 1)},
    "failure": {"apiVersion": "v1", "kind": "Status", "status": "Failure"},
}


@pytest.mark.parametrize(
    ("call", "stranger"),
    # An admission webhook may rename what is being created.
    [pair for pair in itertools.product(CALLS, STRANGERS) if pair != ("create", "name")],
)
async def test_another_reply_is_no_success(call, stranger):
    async with Script(lists=[reply(200, STRANGERS[stranger])]).configmaps() as configmaps:
        with pytest.raises(ktrio.DecodeError):
            await CALLS[call](configmaps)


async def test_a_login_page_makes_nobody_the_leader(autojump_clock):
    async with Script(lists=[reply(200, STRANGERS["login"])]).connect() as client:
        with pytest.raises(ktrio.DecodeError), trio.fail_after(600):
            async with ktrio.lead(client, "lease"):
                pytest.fail("it leads")
