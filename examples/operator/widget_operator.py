"""Each Widget owns a ConfigMap, and has a line in a shared catalog until it is deleted."""

from contextlib import suppress
from typing import Any

import ktrio
from ktrio.models import field
from ktrio.models.core_v1 import ConfigMap
from ktrio.models.meta_v1 import Condition


class WidgetSpec(ktrio.Model):
    color: str


class WidgetStatus(ktrio.Model):
    conditions: list[Condition] = field()


class Widget(ktrio.Resource, api_version="example.com/v1"):
    spec: WidgetSpec
    status: WidgetStatus = field()


async def operate(client: ktrio.Client, widgets: ktrio.Collection[Widget], **options: Any) -> None:
    configmaps = client.resource(ConfigMap)

    async def reconcile(widget: Widget) -> None:
        name, color = widget.metadata.name, widget.spec.color
        await configmaps.patch_merge("catalog", {"data": {name: color}})
        async with ktrio.children(widget, configmaps) as children:
            await children.apply({"metadata": {"name": f"widget-{name}"}, "data": {"color": color}})
            children.prune()
        if ktrio.set_condition(widget, "Ready", True, reason="Published"):
            await widgets.replace(widget, subresource="status")

    async def cleanup(widget: Widget) -> None:  # the garbage collector will take the child
        with suppress(ktrio.NotFound):
            await configmaps.patch_merge("catalog", {"data": {widget.metadata.name: None}})

    options = {"finalizer": "example.com/catalog", "workers": 4, **options}
    await ktrio.run_controller(widgets, reconcile, owns=[configmaps], cleanup=cleanup, **options)


async def main() -> None:
    async with ktrio.connect(field_manager="widgets") as client, ktrio.lead(client, "widgets"):
        await operate(client, client.resource(Widget))


if __name__ == "__main__":
    ktrio.run(main)
