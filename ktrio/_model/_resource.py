"""The base of top-level kinds, and what says where a kind is served."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import attrs

from ktrio._core import check_type
from ktrio._model._declare import field
from ktrio._model._field import MetadataField
from ktrio._model._markers import Column, Rule, as_tuple, check_text
from ktrio._model._metadata import ObjectMeta
from ktrio._model._model import Model
from ktrio._model._secrets import register_kind

_metadata_field: Any = MetadataField()


@attrs.frozen
class ResourceType:
    """A kind and the place of its objects in the API."""

    group: str
    """The API group, which is empty for the core group."""
    version: str
    """The group's version, such as `v1`."""
    kind: str
    """The name in manifests, such as `Pod`."""
    plural: str
    """The name in URLs, such as `pods`."""
    namespaced: bool
    """Whether the objects live in namespaces."""

    @property
    def api_version(self) -> str:
        """The group and the version as a manifest spells them, such as `apps/v1`."""
        return f"{self.group}/{self.version}" if self.group else self.version


class Resource(Model):
    """An object with a kind and metadata. A subclass names its place in the class statement:

        class Widget(Resource, api_version="example.com/v1"):
            spec: WidgetSpec

    `api_version` is the group and the version. `kind` defaults to the class's name, and `plural`
    to its English plural in lower case. `namespaced=False` is for a kind of the whole cluster.
    `addressable=False` is for a kind that is only ever the body of a subresource.

    The other keywords go into the CRD. `columns` are `Column`s for `kubectl get`, beside those of
    the fields. `deprecated` is `True`, or the warning that users of this version get. With
    `served=False`, the version is only kept for the objects stored in it. `rules`, `required` and
    `preserve_unknown_fields` are as for a `Model`.

    Given only `metadata` and `status`, the constructor demands no other field: that is the object
    to apply to the status subresource.
    """

    _type: ClassVar[ResourceType | None] = None
    _type_fields = frozenset({"api_version", "kind"})
    _columns: ClassVar[tuple[Column, ...]] = ()
    _deprecated: ClassVar[bool | str] = False
    _served: ClassVar[bool] = True

    api_version: str = field()
    """The group and the version. The constructor fills it in."""
    kind: str = field()
    """The kind's name. The constructor fills it in."""
    metadata: ObjectMeta = _metadata_field
    """The name, the labels and all else that every object has."""

    def __init_subclass__(
        cls,
        *,
        api_version: str | None = None,
        kind: str | None = None,
        plural: str | None = None,
        namespaced: bool = True,
        addressable: bool = True,
        columns: Iterable[Column] | None = None,
        deprecated: bool | str = False,
        served: bool = True,
        rules: Iterable[str | Rule] = (),
        required: Iterable[str] = (),
        preserve_unknown_fields: bool | None = None,
    ) -> None:
        if api_version is not None:
            parts = api_version.split("/")
            if len(parts) > 2 or not all(parts):
                raise ValueError(f"{api_version!r} is no API version, such as 'example.com/v1'")
            group, _, version = api_version.rpartition("/")
            cls.api_version = api_version
            cls.kind = kind = kind or cls.__name__
            place = ResourceType(group, version, kind, plural or guess_plural(kind), namespaced)
            register_kind(group, kind, cls)
            cls._type = place if addressable else None
            if not isinstance(deprecated, bool):
                check_text("deprecated", deprecated)
            check_type("served", served, bool)
            cls._deprecated, cls._served = deprecated, served
        elif kind or plural or deprecated or not (namespaced and served):
            raise TypeError(f"class {cls.__name__} needs api_version= too")
        if columns is not None:
            cls._columns = as_tuple("columns", columns, Column, "Columns")
            if not all(column.path for column in cls._columns):
                raise ValueError("each of a kind's columns needs a path, such as '.spec.size'")
        super().__init_subclass__(
            rules=rules, required=required, preserve_unknown_fields=preserve_unknown_fields
        )
        if cls._fields["metadata"].constraints:
            raise TypeError(
                f"{cls.__name__}.metadata cannot have constraints: give the class rules=, "
                "which can read self.metadata.name"
            )

    def _is_partial(self, values: Mapping[str, Any]) -> bool:
        return values.keys() - Resource._fields.keys() == {"status"}


def resource_type(cls: type[Resource]) -> ResourceType:
    """Where the server keeps objects of this class."""
    if not (isinstance(cls, type) and issubclass(cls, Resource)):
        name = cls.__name__ if isinstance(cls, type) else f"an instance of {type(cls).__name__}"
        raise ValueError(f"{name} is not a kind: give a subclass of Resource, such as Pod")
    if cls._type is not None:
        return cls._type
    if isinstance(cls._fields["kind"].default, str):
        raise ValueError(f"{cls.__name__} has no collection of its own: use the kind it belongs to")
    raise ValueError(
        f"{cls.__name__} names no kind: ask for one by name, or declare a class such as "
        '`class Widget(Resource, api_version="example.com/v1")`'
    )


def guess_plural(kind: str) -> str:
    word = kind.lower()
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return word + "es"
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return word[:-1] + "ies"
    return word + "s"
