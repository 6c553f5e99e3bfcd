"""Typed Kubernetes objects. Each API group has its own module, such as `core_v1` or `apps_v1`."""

import typing as _typing

from ktrio._core import publish as _publish
from ktrio._model import (
    Column,
    MicroTime,
    Model,
    Object,
    Quantity,
    Resource,
    Rule,
    configure_converter,
    field,
    from_dict,
    to_dict,
)
from ktrio.models import meta_v1
from ktrio.models._lookup import builtin_model as builtin_model  # for ktrio's own use

if _typing.TYPE_CHECKING:
    from ktrio.models._crd import WebhookAddress, crd_for
else:
    # Imported when first used, since a program that only reads objects makes no definition.
    def __getattr__(name):
        if name not in ("WebhookAddress", "crd_for"):
            raise AttributeError(f"module 'ktrio.models' has no attribute {name!r}")
        from ktrio.models import _crd

        return getattr(_crd, name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "Column",
    "MicroTime",
    "Model",
    "Object",
    "Quantity",
    "Resource",
    "Rule",
    "WebhookAddress",
    "configure_converter",
    "crd_for",
    "field",
    "from_dict",
    "meta_v1",
    "to_dict",
]

_publish("ktrio.models", [configure_converter])  # the others are shown as ktrio's
