"""What a model needs while the program runs, and the cattrs converter."""

from ktrio._model._altered import altered_fields
from ktrio._model._codec import from_dict, to_dict
from ktrio._model._constraints import (
    KEYWORDS,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    RULES,
    Constraints,
    check_constraints,
    constrained,
    keyed,
)
from ktrio._model._converter import (
    configure_converter,
    get_converter,
    is_array,
    is_converted,
    structure_hook,
)
from ktrio._model._declare import field
from ktrio._model._deep import any_depth, decode_deep
from ktrio._model._difference import Difference, difference
from ktrio._model._empty_maps import drop_empty_maps
from ktrio._model._encode import convert, to_json
from ktrio._model._field import Field, builtin_field
from ktrio._model._hooks import STRUCTURE
from ktrio._model._json import Fields, parse, split_object
from ktrio._model._leaves import (
    ANY_OBJECT,
    ANYTHING,
    LEAVES,
    JsonSchema,
    format_of,
    holds_none,
    leaf_schema,
    or_null,
)
from ktrio._model._markers import Column, Rule, as_tuple
from ktrio._model._metadata import ManagedFieldsEntry, ObjectMeta, OwnerReference
from ktrio._model._model import Model, from_json
from ktrio._model._object import Object
from ktrio._model._outline import is_mapping, outline
from ktrio._model._plain_classes import PlainStructureHook, plain_fields
from ktrio._model._quantity import Quantity
from ktrio._model._resource import Resource, ResourceType, guess_plural, resource_type
from ktrio._model._secrets import SecretDict, SentSecrets, mask_secrets, value_at
from ktrio._model._state import (
    Identity,
    identity_of,
    mark_transformed,
    raw_field,
    read_identity,
    transformed_fields,
    unread_copy,
    view,
    view_identified,
)
from ktrio._model._time import parse_duration
from ktrio._model._types import (
    MicroTime,
    bare,
    camel_case,
    container,
    is_subclass,
    item_type,
    non_null,
)
from ktrio._model._unset import Unset, WithUnset, added_fields, to_json_without_defaults

__all__ = [
    "ANYTHING",
    "ANY_OBJECT",
    "KEYWORDS",
    "LEAVES",
    "LIST_KEYS",
    "LIST_TYPE",
    "MAP_TYPE",
    "RULES",
    "STRUCTURE",
    "Column",
    "Constraints",
    "Difference",
    "Field",
    "Fields",
    "Identity",
    "JsonSchema",
    "ManagedFieldsEntry",
    "MicroTime",
    "Model",
    "Object",
    "ObjectMeta",
    "OwnerReference",
    "PlainStructureHook",
    "Quantity",
    "Resource",
    "ResourceType",
    "Rule",
    "SecretDict",
    "SentSecrets",
    "Unset",
    "WithUnset",
    "added_fields",
    "altered_fields",
    "any_depth",
    "as_tuple",
    "bare",
    "builtin_field",
    "camel_case",
    "check_constraints",
    "configure_converter",
    "constrained",
    "container",
    "convert",
    "decode_deep",
    "difference",
    "drop_empty_maps",
    "field",
    "format_of",
    "from_dict",
    "from_json",
    "get_converter",
    "guess_plural",
    "holds_none",
    "identity_of",
    "is_array",
    "is_converted",
    "is_mapping",
    "is_subclass",
    "item_type",
    "keyed",
    "leaf_schema",
    "mark_transformed",
    "mask_secrets",
    "non_null",
    "or_null",
    "outline",
    "parse",
    "parse_duration",
    "plain_fields",
    "raw_field",
    "read_identity",
    "resource_type",
    "split_object",
    "structure_hook",
    "to_dict",
    "to_json",
    "to_json_without_defaults",
    "transformed_fields",
    "unread_copy",
    "value_at",
    "view",
    "view_identified",
]
