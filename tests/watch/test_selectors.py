"""Selectors in each of their forms, against the server's own verdict."""

import pytest

import ktrio
from ktrio._client import matches_filters, without_filters
from ktrio.models.core_v1 import ConfigMap, Secret
from ktrio.models.meta_v1 import LabelSelector
from tests.real import configmap
from tests.scripted import Script

LABELS = {
    "a": {"app": "web", "n": "3"},
    "b": {"app": "db", "matchLabels": "x"},
    "c": {"app": ""},
    "d": {},
}


def expression(operator, *values):
    return {"matchExpressions": [{"key": "app", "operator": operator, "values": list(values)}]}


async def test_each_form_selects_what_the_server_does(client):
    configmaps = client.resource(ConfigMap)
    stored = [await configmaps.create(configmap(name, labels)) for name, labels in LABELS.items()]
    both = {"matchLabels": {"n": "3"}, **expression("In", "web", "db")}
    for selector, names in [
        ({"app": "web"}, "a"),
        ({"matchLabels": "x"}, "b"),
        (both, "a"),
        (ktrio.from_dict(LabelSelector, both), "a"),
        (expression("In", "", "db"), "bc"),
        (expression("NotIn", "web"), "bcd"),
        (expression("Exists"), "abc"),
        (expression("DoesNotExist"), "d"),
        (LabelSelector(), "abcd"),
        ("app != web, app", "bc"),
        ("app==db", "b"),
        ("app=", "c"),
        ("app in ()", "c"),
        ("app notin ( web , db ),! n", "cd"),
        ("n>2,n < 4", "a"),
    ]:
        chosen = configmaps.with_selector(selector)
        assert "".join(c.metadata.name for c in await chosen.list()) == names
        assert "".join(c.metadata.name for c in stored if matches_filters(chosen, c)) == names


@pytest.mark.parametrize("empty", [LabelSelector(), {"matchLabels": None}])
async def test_an_empty_label_selector_is_no_filter(empty):
    async with Script().configmaps() as configmaps:
        with pytest.raises(ValueError, match="everything=True"):
            await configmaps.with_selector(empty).delete_all()


@pytest.mark.parametrize(
    "bad",
    [
        None,
        ["app"],
        {"app": "web,other"},
        {"app": None},
        {3: "web"},
        {"matchLabels": ["app"]},
        {"matchLabels": {"app": "web"}, "matchFields": []},
        {"matchExpressions": ["app"]},
        expression("In"),
        expression("In", "a),b in (c"),
        expression("Exists", "web"),
        expression("Gt", "1"),
    ],
)
async def test_a_bad_selector_is_refused(bad):
    async with Script().configmaps() as configmaps:
        with pytest.raises(ValueError, match=r"selector|label|matchExpressions"):
            configmaps.with_selector(bad)


async def test_fields_are_matched_where_the_object_shows_them():
    async with Script().connect() as client:
        named = client.resource(Secret).with_name("a")
        typed = named.with_field("type", "x,y").with_label("app")
        metadata = {"name": "a", "labels": {"app": ""}}
        verdicts = [
            matches_filters(typed, ktrio.from_dict(Secret, {"metadata": metadata, **rest}))
            for rest in ({"type": "x,y"}, {"type": "x"}, {})
        ]
        assert verdicts == [True, False, None]
        assert without_filters(typed) == named
