"""Distinct pods, all made from the sample pod."""

import json
from pathlib import Path

_SAMPLE = (Path(__file__).parent.parent / "data" / "pod.json").read_bytes()


def sample():
    return json.loads(_SAMPLE)


def name_of(index):
    return f"checkout-7d9c6b5f48-{index:06d}"


def _template(*, typed):
    pod = sample()
    pod["metadata"] |= dict.fromkeys(["name", "namespace", "uid", "resourceVersion"], "@@")
    if not typed:  # as in a real list, whose items have neither
        del pod["kind"], pod["apiVersion"]
    return json.dumps(pod, separators=(",", ":")).encode().split(b"@@")


_TEMPLATES = {typed: _template(typed=typed) for typed in (True, False)}


def encode(namespace, index, version, *, typed=True):
    a, b, c, d, e = _TEMPLATES[typed]
    name, uid = name_of(index).encode(), b"01e2b249-9f90-4e63-9add-%012x" % index
    return b"".join([a, name, b, namespace.encode(), c, uid, d, b"%d" % version, e])
