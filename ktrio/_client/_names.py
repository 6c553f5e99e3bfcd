"""Which resource a name means, by kubectl's rules. No I/O."""

from collections.abc import Callable, Sequence

import attrs

from ktrio._model import ResourceType


@attrs.frozen(kw_only=True)
class ApiResource:
    """A resource that the server has, as `Client.api_resources` lists it."""

    type: ResourceType
    """Its group, version, kind, plural and scope."""
    singular: str
    """Its name for one object, such as `pod`."""
    short_names: tuple[str, ...]
    """Other names for it, such as `po`."""
    categories: tuple[str, ...]
    """The sets that it is in, such as `all`."""
    verbs: tuple[str, ...]
    """What the server can do with it, such as `list` and `watch`, whether or not you may."""

    @property
    def name(self) -> str:
        """`pods`, `deployments.apps`: the name to give `Client.resource`."""
        return full_name(self.type)


def _real_names(resource: ApiResource) -> tuple[str, ...]:
    return resource.type.plural, resource.singular, resource.type.kind.lower()


def full_name(type: ResourceType) -> str:
    """`pods`, `deployments.apps`."""
    return f"{type.plural}.{type.group}" if type.group else type.plural


def matches(text: str, served: Sequence[ApiResource]) -> tuple[list[ResourceType], bool]:
    """What `text` may mean, best first, and whether it is a short name.

    `served` is in the server's order of priority.
    """
    name, _, group = text.partition(".")
    version, dot, versioned_group = group.partition(".")
    places: list[Callable[[ResourceType], bool]] = []
    if dot:
        places.append(lambda t: (t.version, t.group) == (version, versioned_group))
    places.append(lambda t: not group or t.group == group)
    if dot and versioned_group:
        places.append(lambda t: t.version == version and t.group.startswith(versioned_group))
    places.append(lambda t: t.group.startswith(group))

    for in_place in places:
        candidates = [s for s in served if in_place(s.type)]
        if found := [s.type for s in candidates if name.lower() in _real_names(s)]:
            return found, False
        if found := [s.type for s in candidates if name in s.short_names]:
            return found, True
    return [], False


def near_names(text: str, served: Sequence[ApiResource]) -> list[str]:
    """Up to three resources that a mistyped name may have meant."""
    import difflib  # only an error needs it

    owners: dict[str, list[str]] = {}
    for resource in served:
        for name in (*_real_names(resource), *resource.short_names):
            owners.setdefault(name, []).append(full_name(resource.type))
    wanted = text.lower().rpartition("/")[2].partition(".")[0]
    close = difflib.get_close_matches(wanted, owners, n=6, cutoff=0.7)
    return list(dict.fromkeys(owner for name in close for owner in owners[name]))[:3]
