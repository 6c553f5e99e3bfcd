"""After any series of applies, our fields are the last manifest's and the other's are intact."""

import base64
import random

import pytest

import ktrio
from tests.client.teams import serve_teams
from tests.real import define

NAME = {"fieldRef": {"fieldPath": "metadata.name"}}  # the server adds a default within it
STEPS = 8
SERIES = 2


def some(rng, prefix, make=None):
    """Up to three entries, and often none."""
    keys = rng.sample([prefix + key for key in "abc"], rng.choice([0, 0, 1, 2, 3]))
    return {key: make() if make else rng.choice("12") for key in keys}


def items(entries):
    return [{"name": name, **rest} for name, rest in entries.items()]


def configmap(rng, who):
    return {"data": some(rng, who)}


def secret(rng, who):
    texts = some(rng, who)
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    return rng.choice([{"stringData": texts}, {"stringData": texts}, {"data": encoded}])


def deployment(rng, who):
    def container():
        return {"image": f"image:{rng.choice('12')}", "env": [{"name": "a", "valueFrom": NAME}]}

    app = {"name": "app", "env": items(some(rng, who, lambda: {"value": rng.choice("12")}))}
    pod = {"containers": [app, *items(some(rng, who, container))]}
    metadata = {"annotations": some(rng, who)}
    if who != "our":
        return {"spec": {"template": {"metadata": metadata, "spec": pod}}}
    app["image"] = "app:1"
    if rng.random() < 0.5:
        app["livenessProbe"] = {"httpGet": {"port": rng.choice([1, 2])}}
    template = {"metadata": metadata | {"labels": {"app": "a"}}, "spec": pod}
    return {"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": template}}


def team(rng, who):
    spec = {
        "owners": some(rng, who),
        "seats": items(some(rng, who, lambda: {"tags": some(rng, who)})),
        "zones": list(some(rng, who)),
        "access": rng.choice([{}, {"hosts": some(rng, who)}]),
    }
    return {"spec": {key: value for key, value in spec.items() if rng.random() < 0.7}}


def schemaless(rng, who):
    return {"spec": {"owners": some(rng, who), "access": {"hosts": some(rng, who)}}}


def status(rng, who):
    return {"spec": {"image": "i"}, "status": {"members": some(rng, who)}}


def leaves(value, path=()):
    """By path, where an item of a list goes by its name."""
    if isinstance(value, list):
        value = {i.get("name", "") if isinstance(i, dict) else i: i for i in value}
    if not isinstance(value, dict):
        return {path: value}
    return {p: leaf for k, part in value.items() for p, leaf in leaves(part, (*path, k)).items()}


def content(obj):
    found = leaves({key: obj[key] for key in ("data", "spec", "status") if key in obj})
    for key, text in obj.get("stringData", {}).items():
        found["data", key] = base64.b64encode(text.encode()).decode()
    return found | leaves(obj["metadata"].get("labels", {}), ("labels",))


@pytest.mark.parametrize("began", ["create", "kubectl", "apply"])
@pytest.mark.parametrize("make", [configmap, secret, deployment, team, schemaless, status])
async def test_our_fields_are_the_last_manifests(make, began, client, kubectl_apply):
    if make in (team, status):
        collection = await serve_teams(client)
    else:
        collection = await define(client) if make is schemaless else client.resource(make.__name__)
    kind = await collection.resolve()
    options = {"subresource": "status"} if make is status else {}

    def manifest(rng, name, who):
        metadata = {"name": name, "labels": {} if make is status else some(rng, who)}
        typed = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}
        return typed | make(rng, who)

    series = {f"s{n}": random.Random(f"{make.__name__} {began} {n}") for n in range(SERIES)}
    firsts = {name: manifest(rng, name, "our") for name, rng in series.items()}
    if began == "kubectl":
        await kubectl_apply(list(firsts.values()))
    for name, rng in series.items():
        first, theirs = firsts[name], {}
        if began != "kubectl":
            await getattr(collection, began)(first)
        if make is status:
            await collection.update(name, lambda _, first=first: first, **options)
            if began != "create":
                await collection.apply(first, **options)
        never_applied = {} if began == "apply" and make is not status else content(first)
        if make is status and began != "create":
            never_applied = {}
        mentioned = set(content(first))
        for _ in range(STEPS):
            if rng.random() < 0.3:
                other = manifest(rng, name, "their")
                await collection.apply(other, field_manager="other", **options)
                theirs = content(other)
            ours = manifest(rng, name, "our")
            force = began == "kubectl"  # its values are another manager's
            tried = await collection.apply(ours, force=force, dry_run=True, **options)
            stored = await collection.apply(ours, force=force, **options)
            never_applied = {p: v for p, v in never_applied.items() if p not in content(ours)}
            expected = never_applied | theirs | content(ours)
            mentioned |= expected.keys()
            found = content(ktrio.to_dict(stored))
            assert content(ktrio.to_dict(tried)) == found
            # What else there is are the server's defaults, and none outlives its part.
            defaults = {path for path in found if path not in mentioned}
            assert {p: v for p, v in found.items() if p not in defaults} == expected | {
                # A seat stays for the sake of a tag that was never applied.
                (*p[:3], "name"): p[2]
                for p in never_applied
                if p[:2] == ("spec", "seats")
            }
            parts = {path[:depth] for path in expected for depth in range(len(path))}
            assert not defaults or make in (deployment, team, status)
            for path in defaults:
                assert "livenessProbe" not in path or path[:6] in parts
                assert not any(key.startswith(("our", "their")) for key in path[-1:])
