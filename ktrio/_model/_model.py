"""The base of every model."""

import copy
import reprlib
import sys
from collections.abc import Iterable, Mapping
from datetime import datetime
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

import attrs
from msgspec import Raw

from ktrio._core import DecodeError, check_type
from ktrio._model._attrs import AttrsFields, check_class
from ktrio._model._bulk import bulk_reader
from ktrio._model._collect import collect_fields
from ktrio._model._encode import omitted_defaults, to_json
from ktrio._model._field import Field
from ktrio._model._json import UNREADABLE, encode, parse, split_object
from ktrio._model._markers import Rule, as_rules, as_tuple
from ktrio._model._outline import check_field
from ktrio._model._secrets import SecretDict, hidden, redacted
from ktrio._model._state import (
    ASSIGNED,
    IMMUTABLE,
    Node,
    Reader,
    Stateful,
    copy_state,
    mark_transformed,
    set_source,
    set_unset,
    shallow_memo,
    view,
    view_part,
)
from ktrio._model._structure import null_or_error
from ktrio._model._time import require_aware

M = TypeVar("M", bound="Model")


# After this many reads in one object, the parts of it that are opened next are structured whole.
# Handlers that look at a few fields stay below it, and one that walks everything soon passes it.
_THOROUGH = 16


@dataclass_transform(kw_only_default=True)
@attrs.define(slots=False, init=False, repr=False, eq=False, match_args=False)
class Model(Stateful):
    """A JSON object with typed fields. Subclass it and annotate the fields, with no decorator.

    The subclass is an attrs class whose fields are structured when first read, and which writes
    back whatever it was given, fields that it does not declare included. Its constructor takes
    the fields as keywords.

    Three keywords of the class statement go into a CRD, as do the docstrings of the class and of
    its fields. `rules` are CEL expressions, or `Rule`s, about the whole object. `required` names
    fields that the server demands although the constructor does not. `preserve_unknown_fields`
    makes the server keep the fields that the class does not declare.
    """

    _fields: ClassVar[dict[str, Field]] = {}
    _by_wire: ClassVar[dict[str, Field]] = {}
    #: Fields that the constructor has to demand or fill in.
    _preset: ClassVar[tuple[Field, ...]] = ()
    #: Their defaults say what an object is, also within another, so even an apply sends them.
    _type_fields: ClassVar[frozenset[str]] = frozenset()
    #: What the class statement says. A subclass adds to the first two.
    _rules: ClassVar[tuple[Rule, ...]] = ()
    _required: ClassVar[tuple[str, ...]] = ()
    _preserves_unknown: ClassVar[bool] = False
    #: Its source has the fields' docstrings. A script's module may not stay in `sys.modules`.
    _declared_in: ClassVar[ModuleType | None] = None

    def __init_subclass__(
        cls,
        *,
        rules: Iterable[str | Rule] = (),
        required: Iterable[str] = (),
        preserve_unknown_fields: bool | None = None,
    ) -> None:
        super().__init_subclass__()
        check_class(cls)
        fields = collect_fields(cls)
        cls._set_fields(fields)
        cls._declared_in = sys.modules.get(cls.__module__)
        if rules != ():
            cls._rules = as_rules(rules)
        if required != ():
            cls._required = as_tuple("required", required, str, "fields' names")
            for name in set(cls._required) - fields.keys():
                raise TypeError(f"in required=, {cls._no_field(name)}")
        if preserve_unknown_fields is not None:
            check_type("preserve_unknown_fields", preserve_unknown_fields, bool)
            cls._preserves_unknown = preserve_unknown_fields
        for field in fields.values():
            if field.constraints and field.owner is cls:
                check_field(field)

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        check_class(cls)

    @classmethod
    def _set_fields(cls, fields: dict[str, Field]) -> None:
        cls._fields = fields
        cls._by_wire = {field.wire: field for field in fields.values()}
        if len(cls._by_wire) < len(fields):
            twin = next(f for f in fields.values() if cls._by_wire[f.wire] is not f)
            raise TypeError(f"two fields of {cls.__name__} have the wire name {twin.wire!r}")
        cls._preset = tuple(
            field
            for field in fields.values()
            if field.required or not (field.default is None or field.default is attrs.NOTHING)
        )

    @classmethod
    def _reader(cls) -> Reader:
        return _model_reader(cls)

    @classmethod
    def _from_dict(cls, data: Any) -> Self:
        if not isinstance(data, Mapping | Model):
            raise ValueError(
                f"a {cls.__name__} is made from a dict, not from {type(data).__name__}"
            )
        return from_json(cls, to_json(data))

    if not TYPE_CHECKING:  # a visible __setattr__ would let a misspelt field pass

        def __init__(self, /, *, _origin=None, **values):
            self._construct(_origin, values)

        def __setattr__(self, name, value):
            if name in self._fields:
                self._assign({name: value}, self._source)
            elif hasattr(getattr(type(self), name, None), "__set__"):  # a subclass's property
                object.__setattr__(self, name, value)
            else:
                raise AttributeError(self._no_field(name))

        def __delattr__(self, name):
            setattr(self, name, None)

        def __replace__(self, /, **changes):
            return type(self)(_origin=self, **changes)

        @property
        def _origin(self):  # what attrs.evolve passes to __init__
            return self

    def _construct(self, origin: "Model | None", values: dict[str, Any]) -> None:
        for name in values:
            if name not in self._fields:
                raise TypeError(self._no_field(name))
        if origin is not None:
            copy_state(origin, self, shallow_memo(origin), skip=values)
            self._assign(values, self._source)
        else:
            for field in self._preset:
                if field.required and field.name not in values and not self._is_partial(values):
                    raise TypeError(f"{type(self).__name__} needs a value for {field.name!r}")
            defaults = {f.name: f.empty() for f in self._preset if not f.required}
            self._assign(defaults | values, {})
            if unset := defaults.keys() - values.keys() - self._type_fields:
                set_unset(self, frozenset(unset))

    def _is_partial(self, values: Mapping[str, Any]) -> bool:
        """Whether these arguments of the constructor may lack required fields."""
        return False

    @classmethod
    def _no_field(cls, name: str) -> str:
        import difflib  # only an error needs it

        near = difflib.get_close_matches(name, cls._fields, n=1)
        hint = f"; did you mean {near[0]!r}?" if near else ""
        return f"{cls.__name__} has no field {name!r}{hint}"

    def _assign(self, values: Mapping[str, Any], source: dict[str, Any]) -> None:
        state = vars(self)
        source = dict(source)
        for name, value in values.items():
            field = self._fields[name]
            if value is None:
                source.pop(field.wire, None)
                state.pop(name, None)
                continue
            if isinstance(value, datetime):
                require_aware(value)
            elif field.secret and type(value) is dict:
                value = SecretDict(value)
            source[field.wire] = ASSIGNED
            state[name] = value
        set_source(self, source)
        if self._unset:
            set_unset(self, self._unset.difference(values))

    def _to_wire(self) -> dict[str, Any]:
        state = vars(self)
        source = self._source
        wire = dict(source)
        for name, value in state.items():
            field = self._fields.get(name)
            if field is None:
                continue
            original = source.get(field.wire)
            assigned = original is ASSIGNED and field.wire in source
            if not assigned and type(value) in IMMUTABLE:
                continue
            written = field.write(value, original, self._snapshots)
            # The empty value of an absent field is written only once something was put in it.
            stand_in = not assigned and (original is None or original == _NULL)
            if not stand_in or written != field.write(field.empty()):
                wire[field.wire] = written
        if self._unset and (omitted := omitted_defaults.get()) is not None:
            for field in map(self._fields.__getitem__, self._unset):
                if wire[field.wire] == field.write(field.empty()):  # else it was changed in place
                    del wire[field.wire]
                    omitted.append(field.name)
        return wire

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model) or type(other) is not type(self):
            return NotImplemented
        ours, theirs = self._to_wire(), other._to_wire()
        for key in ours.keys() | theirs.keys():
            both = key in ours and key in theirs
            if both and isinstance(ours[key], Raw) and ours[key] == theirs[key]:
                continue
            if field := self._by_wire.get(key):
                try:
                    if getattr(self, field.name) == getattr(other, field.name):
                        continue
                except DecodeError:
                    pass
            if not both or parse(encode(ours[key])) != parse(encode(theirs[key])):
                return False
        return True

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        try:
            # Reading from a copy leaves this object as small as it was.
            parts = copy.deepcopy(self)._describe()
        except Exception:
            parts = ["..."]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _describe(self) -> list[str]:
        state = vars(self)
        parts = []
        for name, field in self._fields.items():
            if field.wire not in self._source and not _has_content(state.get(name)):
                continue
            try:
                value = getattr(self, name)
            except DecodeError:
                parts.append(f"{name}=<undecodable>")
            else:
                parts.append(f"{name}={hidden(value) if field.secret else redacted(value)!r}")
        if unknown := self._undeclared():
            parts.append(f"**{unknown!r}")
        return parts

    def _undeclared(self) -> Any:
        """The fields that the class does not declare, fit to be shown."""
        source = self._source
        unknown = {key: parse(source[key]) for key in source if key not in self._by_wire}
        return redacted(unknown, parse(source.get("kind") or b"null"))

    def __getstate__(self) -> bytes | tuple[bytes, tuple[str, ...]]:
        # The pickle names the class and nothing private, so that it outlives any move.
        return (to_json(self), self._transformed) if self._transformed else to_json(self)

    def __setstate__(self, state: bytes | tuple[bytes, tuple[str, ...]]) -> None:
        data, transformed = state if isinstance(state, tuple) else (state, ())
        set_source(mark_transformed(self, transformed), split_object(data))


type.__setattr__(Model, "__attrs_attrs__", AttrsFields())

_NULL = Raw(b"null")


def _has_content(value: Any) -> bool:
    if isinstance(value, Model):
        return bool(value._describe())
    return isinstance(value, list | dict) and bool(value)


def from_json(cls: type[M], data: bytes) -> M:
    """A `cls` over the JSON object in `data`. Older pickles call it by name."""
    return view(cls, split_object(data))


def _model_reader(cls: type[Model]) -> Reader:
    read_whole: Reader | None = None

    def read(node: Node) -> Any:
        nonlocal read_whole
        if node.reads.count > _THOROUGH:
            node.reads.thorough = True
            read_whole = read_whole or bulk_reader(cls)
            if (whole := read_whole(node)) is not None:
                return whole
        try:
            return view_part(cls, node)
        except UNREADABLE:
            return null_or_error(node, "an object")

    return read
