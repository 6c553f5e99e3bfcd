"""Typed Kubernetes objects. Each API group has its own module, such as `core_v1` or `apps_v1`."""

from ktrio.models import meta_v1
from ktrio.models._codec import from_dict, to_dict
from ktrio.models._crd import crd_for
from ktrio.models._field import field
from ktrio.models._model import Model
from ktrio.models._object import Object
from ktrio.models._quantity import Quantity
from ktrio.models._resource import Resource
from ktrio.models._types import MicroTime

__all__ = [
    "MicroTime",
    "Model",
    "Object",
    "Quantity",
    "Resource",
    "crd_for",
    "field",
    "from_dict",
    "meta_v1",
    "to_dict",
]
