"""One object that is nested 5,000 deep spoils nothing but its own deep field."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ktrio
from ktrio._client import as_table
from ktrio._model import decode_deep, split_object, to_json
from tests.real import define

DEEP = b'{"a":' * 5000 + b'"}]\\""' + b"}" * 5000


@pytest.mark.parametrize("compress", [False, True])
async def test_only_reading_the_deep_field_fails(compress, client):
    widgets = await define(client)
    kind = await widgets.resolve()

    class Spec(ktrio.Model):
        size: int
        deep: dict

    class Widget(ktrio.Resource, api_version=kind.api_version):
        spec: Spec

    typed = client.resource(Widget)
    spec = {"size": 1, "deep": "HERE"}
    body = {
        "apiVersion": kind.api_version,
        "kind": "Widget",
        "metadata": {"name": "a"},
        "spec": spec,
    }
    async with ktrio.watch(typed) as events:
        await widgets.create({"metadata": {"name": "b"}})
        await anext(events)
        await client.raw(
            "POST",
            f"/apis/{kind.api_version}/namespaces/{client.namespace}/widgets",
            content=json.dumps(body).encode().replace(b'"HERE"', DEEP),
            headers={"content-type": "application/json"},
        )
        watched = (await anext(events)).object
    options = {"compress": compress, "transform": lambda obj: delattr(obj, "kind")}
    async with ktrio.open_informer(typed, **options) as cache:
        cached = cache.get("a", namespace=client.namespace)
    for obj in (watched, cached, await typed.get("a"), (await typed.list())[0]):
        assert (obj.metadata.name, obj.metadata.labels, obj.spec.size) == ("a", {}, 1)
        assert "Widget(" in repr(obj)
        with pytest.raises(ktrio.DecodeError, match=r"spec\.deep"):
            _ = obj.spec.deep
    assert len(await as_table(widgets, whole_objects=True).list()) == 2
    plain = await widgets.get(watched)
    for read in (lambda: plain["spec"], lambda: ktrio.to_dict(plain)):
        with pytest.raises(ktrio.DecodeError, match="nested too deeply"):
            read()
    await typed.patch_merge(watched, {"metadata": {"labels": {"a": "b"}}})
    assert DEEP in to_json(await typed.update(watched, lambda obj: setattr(obj.spec, "size", 2)))
    await typed.delete(watched)


@given(st.lists(st.text('[]{}"\\a')), st.integers(60, 70))
def test_the_slow_way_splits_as_the_quick_one_does(texts, depth):
    value = texts
    for _ in range(depth):
        value = [texts, value]
    data = json.dumps({"a": value, "b": {"c": value}}).encode()
    assert decode_deep(split_object, data) == split_object(data)
