"""Read one object with only the right to list, which every controller has."""

from typing import TypeVar

from ktrio._client import Collection, without_filters
from ktrio._core import ObjectKey
from ktrio.models import Resource

T = TypeVar("T", bound=Resource)


def at(collection: Collection[T], key: ObjectKey) -> Collection[T]:
    return collection.in_namespace(key.namespace) if key.namespace else collection


async def find(collection: Collection[T], key: ObjectKey) -> T | None:
    """The object, if it matches the filters."""
    found = await at(collection, key).with_name(key.name).list()
    return found[0] if found else None


async def fetch(collection: Collection[T], key: ObjectKey) -> T | None:
    """The object, whatever the filters."""
    return await find(without_filters(collection), key)
