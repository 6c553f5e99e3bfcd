"""Find the built-in class for a kind."""

import importlib
from functools import lru_cache

from ktrio._model import Resource
from ktrio.models._groups import MODULES


@lru_cache(maxsize=256)
def builtin_model(api_version: str, kind: str) -> type[Resource] | None:
    """The generated class for a kind, if there is one. It imports that group's module."""
    if api_version not in MODULES:
        return None
    module = importlib.import_module(f"ktrio.models.{MODULES[api_version]}")
    cls = vars(module).get(kind)
    is_kind = isinstance(cls, type) and issubclass(cls, Resource) and cls is not Resource
    return cls if is_kind else None
