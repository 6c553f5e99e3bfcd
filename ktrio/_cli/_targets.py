"""From kubectl's ways of naming objects to collections that do not overlap."""

import argparse
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import Any, TypeVar

import attrs
import trio

from ktrio._cli._arguments import UsageError, split_all, split_commas
from ktrio._cli._console import tell
from ktrio._client import Client, Collection
from ktrio._core import KtrioError, UnknownResource, is_transient, parse_field_selector
from ktrio._model import ResourceType
from ktrio._watch import WATCH_RETRY

T = TypeVar("T")


@attrs.frozen(eq=False)
class Target:
    """What one watch covers: a kind, in one namespace or all, and one name or all."""

    type: ResourceType
    namespace: str | None
    name: str | None
    collection: Collection[Any]

    @property
    def kind(self) -> str:
        """As kubectl writes it before a name: `pod`, `deployment.apps`."""
        return f"{self.type.kind.lower()}.{self.type.group}".rstrip(".")

    def __str__(self) -> str:
        what = f"{self.kind}/{self.name}" if self.name else self.type.plural
        return f"{what} in {self.namespace}" if self.namespace else what


def parse_objects(words: list[str]) -> list[tuple[str, str | None]]:
    """Each resource and name in `pods,svc`, `pods a b` or `pod/a svc/b`."""
    if not any("/" in word for word in words):
        names: list[str | None] = [*words[1:]] or [None]
        return [(kind, name) for kind in split_commas(words[0], "resource") for name in names]
    pairs = [word.partition("/") for word in words]
    if not all(kind and name and "," not in kind and "/" not in name for kind, _, name in pairs):
        raise UsageError("give RESOURCE and then names, or each object as RESOURCE/NAME")
    return [(kind, name) for kind, _, name in pairs]


def parse_namespaces(options: argparse.Namespace) -> list[str]:
    """Those of `-n`. As for kubectl, `-A` overrides it, and `-n ""` means the context's."""
    return [] if options.all_namespaces else split_all(options.namespace, "namespace")


def filtered(collection: Collection[Any], options: argparse.Namespace) -> Collection[Any]:
    for selector in filter(str.strip, options.selector):
        collection = collection.with_selector(selector)
    for selector in options.field_selector:
        for field, value, negate in parse_field_selector(selector):
            collection = collection.with_field(field, value, negate=negate)
    return collection


async def find_targets(client: Client, options: argparse.Namespace) -> list[Target]:
    """One watch for each name and namespace, since that is how a Role grants them."""
    namespaces: list[str | None] = [None]
    if not options.all_namespaces:
        namespaces = [*parse_namespaces(options)] or [client.namespace]
    targets: dict[object, Target] = {}
    for resource, name in parse_objects([options.resource, *options.names]):
        for collection in await _patiently(partial(_kinds, client, resource, options)):
            type = await _patiently(collection.resolve)
            named = collection if name is None else collection.with_name(name)
            for namespace in namespaces if type.namespaced else [None]:
                scoped = named.in_namespace(namespace) if namespace else named.all_namespaces()
                target = Target(type, namespace, name, scoped)
                targets.setdefault((target.kind, namespace, name), target)
    return list(targets.values())


async def _kinds(
    client: Client, resource: str, options: argparse.Namespace
) -> list[Collection[Any]]:
    """The resource of that name, or else those in the category."""
    collection = filtered(client.resource(resource), options)
    try:
        await collection.resolve()
    except UnknownResource:
        served = await client.api_resources(category=resource)
        members = [client.resource(kind.name) for kind in served if "watch" in kind.verbs]
        if not members:
            raise
        return [filtered(member, options) for member in members]
    return [collection]


async def _patiently(ask: Callable[[], Awaitable[T]]) -> T:
    """Wait for a server that is down, as the watches will."""
    failures = count(1)
    while True:
        try:
            return await ask()
        except KtrioError as error:
            if not is_transient(error):
                raise
            delay = WATCH_RETRY.delay(failure := next(failures))
            tell(f"retrying in {delay:.1f} s after failure {failure}: {error}")
        await trio.sleep(delay)
