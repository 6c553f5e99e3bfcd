"""Rebuild a collection from a subscriber's events, checking each against those before it."""

import ktrio


def identity(obj):
    return obj and (obj.metadata.uid, obj.metadata.resource_version)


class Fold:
    def __init__(self):
        self.objects = {}

    def apply(self, event):
        name = event.object.metadata.name
        known = self.objects.pop(name, None)
        context = f"{event.type} {name} {identity(event.object)} after {identity(known)}"
        assert identity(event.previous) == identity(known), context
        assert (known is None) == (event.type is ktrio.EventType.ADDED), context
        if known is not None:
            assert event.object.metadata.uid == known.metadata.uid, context
            ahead = int(event.resource_version) - int(known.metadata.resource_version)
            assert ahead > 0 or (ahead == 0 and event.synthetic), context
        if event.type is not ktrio.EventType.DELETED:
            self.objects[name] = event.object
