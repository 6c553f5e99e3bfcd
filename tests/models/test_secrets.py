"""Secret data is plain bytes, and never shows."""

import copy
import pprint
import traceback

import pytest

from ktrio import DecodeError
from ktrio._model import mask_secrets
from ktrio.models import Model, Object, Resource, field, from_dict, to_dict
from ktrio.models.authentication_v1 import TokenRequest, TokenReview
from ktrio.models.core_v1 import Secret
from ktrio.models.meta_v1 import PartialObjectMetadata
from tests.models.helpers import read_everything

ENCODED = "aHVudGVyMg=="
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {
        "name": "db",
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": f'{{"p":"{ENCODED}"}}'},
    },
    "data": {"password": ENCODED},
    "stringData": {"other": "hunter2"},
}


def assert_hidden(value):
    for text in (repr(value), str(value), pprint.pformat(value, width=10)):
        assert "hunter2" not in text
        assert ENCODED not in text
        assert "<hidden>" in text


def test_data_is_bytes():
    assert from_dict(Secret, SECRET).data == {"password": b"hunter2"}
    assert to_dict(Secret(data={"password": b"hunter2"}))["data"] == {"password": ENCODED}


@pytest.mark.parametrize("cls", [Secret, Object, PartialObjectMetadata])
def test_no_repr_of_a_secret_shows_its_data(cls):
    secret = from_dict(cls, SECRET)
    assert_hidden(secret)
    read_everything(secret)
    assert_hidden(secret)
    assert_hidden(secret.metadata)
    assert "'password'" in repr(secret)
    assert to_dict(secret) == SECRET


def test_the_maps_hide_their_values_too():
    filled = Secret()
    filled.data["a"] = b"hunter2"
    for secret in (from_dict(Secret, SECRET), Secret(data={"a": b"hunter2"}), filled):
        assert_hidden(secret.data)
        assert_hidden(copy.deepcopy(secret).data)


@pytest.mark.parametrize(
    ("cls", "data"),
    [
        (TokenRequest, {"status": {"token": "hunter2"}}),
        (TokenReview, {"spec": {"token": "hunter2"}}),
        (Object, {"kind": "TokenRequest", "status": {"token": "hunter2"}}),
        (Object, {"kind": "List", "items": [SECRET]}),
        (Object, {"kind": "SecretList", "items": [{"data": {"a": ENCODED}}]}),
    ],
)
def test_tokens_and_nested_secrets_are_hidden(cls, data):
    assert_hidden(from_dict(cls, data))


def test_an_error_never_quotes_the_value():
    secret = from_dict(Secret, {**SECRET, "data": {"password": "hunter2!"}})
    with pytest.raises(DecodeError, match=r"data\.password of Secret db") as caught:
        _ = secret.data
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


class Login(Model):
    user: str
    password: str = field(secret=True)


class Vault(Resource, api_version="secrets.example.com/v1"):
    logins: list[Login] = field()
    by_site: dict[str, Login | None] = field()


def vault(password):
    login = {"user": "ann", "password": password}
    typed = {"apiVersion": "secrets.example.com/v1", "kind": "Vault"}
    return typed | {"logins": [login], "bySite": {"a.b": login}}


def test_what_a_class_calls_secret_is_hidden_without_the_class_too():
    assert_hidden(from_dict(Object, vault("hunter2")))


def test_a_diff_shows_that_a_secret_changed_and_not_how():
    before = SECRET | {"data": {"same": "YQ==", "changed": "YQ==", "gone": "YQ=="}}
    after = SECRET | {"data": {"same": "YQ==", "changed": "Yg==", "new": "YQ=="}}
    untouched = copy.deepcopy([before, after])
    old, new = mask_secrets(before, after)
    assert old["data"] == {"same": "***", "changed": "*** (before)", "gone": "***"}
    assert new["data"] == {"same": "***", "changed": "*** (after)", "new": "***"}
    assert new["stringData"] == {"other": "***"}
    assert list(new["metadata"]["annotations"].values()) == ["***"]
    assert [before, after] == untouched


def test_a_diff_masks_secret_fields():
    assert mask_secrets(vault("a"), vault("b")) == (vault("*** (before)"), vault("*** (after)"))
    untyped = {"logins": vault("a")["logins"]}
    assert mask_secrets(None, untyped, Vault) == (None, {"logins": vault("***")["logins"]})
