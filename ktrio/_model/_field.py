"""One field of a model: a descriptor that structures its value when it is first read."""

import copy
import sys
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from types import SimpleNamespace
from typing import Any, get_type_hints

from attrs import NOTHING
from msgspec import Raw
from msgspec.json import Decoder

from ktrio._core import DecodeError
from ktrio._model._changes import apply_changes, snapshot
from ktrio._model._converter import holds_converted, is_converted
from ktrio._model._encode import convert, unstructure
from ktrio._model._json import UNREADABLE
from ktrio._model._reads import HEAD_START
from ktrio._model._secrets import SecretDict
from ktrio._model._state import (
    Node,
    Reader,
    Stateful,
    from_struct,
    keep_snapshot,
    start_reading,
    view,
)
from ktrio._model._structure import read_value, reader_for
from ktrio._model._types import (
    MicroTime,
    bare,
    camel_case,
    container,
    is_optional,
    is_subclass,
    mentions,
    non_null,
    scalar_types,
)

# Most fields are of these types, which need no node and no reader while all is well.
_SCALAR_DECODERS = {kind: Decoder(kind).decode for kind in (str, int, bool)}
_UNCONSTRAINED: Mapping[str, Any] = {}


def builtin_field(wire_name: str | None = None, *, secret: bool = False) -> Any:
    """`field` without its many options, which would slow the import of hundreds of classes."""
    return Field(wire_name, NOTHING, False, secret)


class Field:
    """It has no `__set__`, so once a value is in the instance's dict, reads skip this class.

    Its annotation is looked at on first use, which keeps importing hundreds of models cheap.
    """

    __slots__ = (
        "_converted",
        "_decode_scalar",
        "_hint",
        "_make_empty",
        "_micro",
        "_module",
        "_read",
        "annotation",
        "constraints",
        "default",
        "name",
        "owner",
        "required",
        "secret",
        "stated_wire",
        "wire",
    )

    def __init__(
        self,
        wire: str | None,
        default: Any,
        required: bool,
        secret: bool,
        constraints: Mapping[str, Any] = _UNCONSTRAINED,
    ) -> None:
        self.stated_wire = wire
        self.default = default
        self.required = required
        self.secret = secret
        self.constraints = constraints

    def bind(self, owner: type, name: str, annotation: Any) -> None:
        self.owner = owner
        self._module = owner.__module__  # which a public class later changes to its public path
        self.name = name
        self.annotation = annotation
        self.wire = camel_case(name) if self.stated_wire is None else self.stated_wire
        self._hint: Any = NOTHING
        self._micro: bool | None = None
        self._converted = False
        self._decode_scalar: Callable[[Raw], Any] | None = None
        self._read: Reader | None = None
        self._make_empty: Callable[[], Any] | None = (
            None if self.default is None else self._first_empty
        )

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        parent = model._node or start_reading(model)
        parent.reads.count += 1
        raw = None if model._whole else model._source.get(self.wire)
        if raw is None:
            if self._make_empty is None:
                return None
            value = self._make_empty()
        elif self._decode_scalar is None:
            value = self.value_of(raw, parent)
            if self._converted:
                value = model.__dict__.setdefault(self.name, value)
                keep_snapshot(model, self.name, snapshot(value))
        else:
            try:
                value = self._decode_scalar(raw)
            except UNREADABLE:  # a null, or an error that the reader will put into words
                value = self.value_of(raw, parent)
        # If two threads read at once, both must get the one value that is kept.
        return model.__dict__.setdefault(self.name, value)

    def value_of(self, raw: Raw | None, parent: Node) -> Any:
        """The field's value, given its JSON (None if it is absent) and its model's node."""
        if raw is not None:
            value = (self._read or self.reader())(Node(raw, self.wire, parent, parent.reads))
            if value is not None or is_optional(self._hint):
                return value
        return self._make_empty and self._make_empty()

    def write(self, value: Any, original: Raw | None = None, snapshots: Any = None) -> Any:
        """`value` in a form that msgspec can write.

        `original` is the JSON that it was read from, and `snapshots` are those of its model.
        """
        if self._micro is None:
            self._converted = holds_converted(self.hint)
            self._micro = mentions(self.hint, MicroTime) or not mentions(self.hint, datetime)
        if not self._converted:
            return unstructure(value, original, micro=self._micro)
        try:
            now = convert(value, self._hint)
        except (AttributeError, TypeError) as error:  # a hook met a value of another type
            raise ValueError(f"cannot write {self.owner.__name__}.{self.name}: {error}") from error
        if original is None:
            return now
        before, new = convert(read_value(original, self._hint), self._hint), snapshot(value)
        return apply_changes(original, before, now, (snapshots or {}).get(self.name, new), new)

    def __repr__(self) -> str:
        return f"<field {self.wire!r}>" if hasattr(self, "wire") else "<field>"

    @property
    def hint(self) -> Any:
        """The annotation, evaluated."""
        if self._hint is NOTHING:
            try:
                self._hint = self.evaluate({})
            except (NameError, AttributeError) as error:
                raise TypeError(
                    f"the type of {self.owner.__name__}.{self.name} must be known at the top level "
                    f"of its module: {error}"
                ) from None
        return self._hint

    def evaluate(self, more_names: Mapping[str, type]) -> Any:
        owner = self.owner
        module = sys.modules.get(self._module)
        nested = {name: value for name, value in vars(owner).items() if isinstance(value, type)}
        return get_type_hints(
            SimpleNamespace(__annotations__={"hint": self.annotation}),
            vars(module) if module else {},
            {owner.__name__: owner, **nested, **more_names},
            include_extras=True,
        )["hint"]

    def empty(self) -> Any:
        """What the field reads as when it is absent."""
        return self._make_empty and self._make_empty()

    def reader(self) -> Reader:
        hint = self.hint
        try:
            read = reader_for(hint)
        except TypeError as error:
            raise TypeError(f"{self.owner.__name__}.{self.name}: {error}") from None
        self._converted = holds_converted(hint)
        self._read = _concealing(read) if self.secret else read
        self._decode_scalar = _SCALAR_DECODERS.get(non_null(hint))
        return self._read

    def _first_empty(self) -> Any:
        self._make_empty = self._empty_maker()
        return self.empty()

    def _empty_maker(self) -> Callable[[], Any] | None:
        if self.default is not NOTHING:
            return lambda: copy.deepcopy(self.default)
        if is_optional(self.hint) or is_converted(self.hint):
            return None
        hint = bare(self.hint)
        if is_subclass(hint, Stateful):
            return partial(view, hint, {})
        if container(hint) is dict:
            return SecretDict if self.secret else dict
        if container(hint) is list or hint is bytes:
            return container(hint)  # type: ignore[no-any-return]
        types = scalar_types(hint)
        return types[0] if types else None


def _concealing(read: Reader) -> Reader:
    def read_secret(node: Node) -> Any:
        try:
            value = read(node)
        except DecodeError as error:
            raise error from None  # the error of a user's hook may quote the value
        return SecretDict(value) if isinstance(value, dict) else value

    return read_secret


class MetadataField(Field):
    """Spares a scan of the metadata, often half of an object, if a watch has read its identity."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__(None, NOTHING, False, False)

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        identity = None if model is None else model._identity
        if identity is None or (raw := model._source.get("metadata")) is None:
            return Field.__get__(self, model)
        parent = model._node or start_reading(model)
        if parent.reads.count >= HEAD_START:
            return Field.__get__(self, model)
        node = Node(raw, "metadata", parent, parent.reads)
        metadata = from_struct(self.annotation, identity, node)
        return model.__dict__.setdefault("metadata", metadata)
