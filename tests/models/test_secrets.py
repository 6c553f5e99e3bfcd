"""Secret data is plain bytes, and never shows."""

import copy
import pprint
import traceback

import pytest

from ktrio import DecodeError
from ktrio.models import Object, from_dict, to_dict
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
