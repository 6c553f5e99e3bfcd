"""Each Widget owns a ConfigMap, and has a line in a shared catalog until it is deleted."""

from contextlib import suppress

import trio

import ktrio
from ktrio.models import field
from ktrio.models.core_v1 import ConfigMap
from ktrio.models.meta_v1 import Condition, ObjectMeta


class WidgetSpec(ktrio.Model):
    color: str


class WidgetStatus(ktrio.Model):
    conditions: list[Condition] = field()


class Widget(ktrio.Resource, api_version="example.com/v1"):
    spec: WidgetSpec
    status: WidgetStatus = field()


async def operate(client: ktrio.Client, widgets: ktrio.Collection[Widget]) -> None:
    configmaps = client.resource(ConfigMap)

    async def reconcile(widget: Widget) -> None:
        name, color = widget.metadata.name, widget.spec.color
        if widget.metadata.deletion_timestamp:  # the garbage collector will take the child
            with suppress(ktrio.NotFound):
                await configmaps.patch_merge("catalog", {"data": {name: None}})
            return await ktrio.remove_finalizer(widgets, widget, "example.com/catalog")
        widget = await ktrio.add_finalizer(widgets, widget, "example.com/catalog")
        await configmaps.patch_merge("catalog", {"data": {name: color}})
        child = ConfigMap(metadata=ObjectMeta(name=f"widget-{name}"), data={"color": color})
        await configmaps.apply(ktrio.set_owner(child, widget), force=True)
        if ktrio.set_condition(widget, "Ready", True, reason="Published"):
            await widgets.replace(widget, subresource="status")

    await ktrio.run_controller(widgets, reconcile, owns=[configmaps], workers=4)


async def main() -> None:
    async with ktrio.connect() as client, ktrio.lead(client, "widget-operator"):
        await operate(client, client.resource(Widget))


if __name__ == "__main__":
    trio.run(main)
