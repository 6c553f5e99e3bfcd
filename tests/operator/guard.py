"""`python -m tests.operator.guard NAME COMMAND...`: webhooks whose certificates age in seconds."""

import sys

import ktrio
from ktrio._operator import _certificates
from ktrio.models.core_v1 import ConfigMap
from ktrio.webhooks import Webhooks


def stamp(review):
    review.object.data["seen"] = "yes"


def guard(name):
    """It is asked only about the ConfigMaps that have its name as a label."""
    hooks = Webhooks()
    hooks.mutate(ConfigMap, stamp, object_selector={name: "yes"}, timeout=30)
    return ktrio.Operator(name, webhooks=hooks)


if __name__ == "__main__":
    _certificates.SCHEDULE = _certificates.Schedule(
        renew=3, replace=8, settle=3, linger=4, pause=0.3
    )
    guard(sys.argv[1]).main(sys.argv[2:])
