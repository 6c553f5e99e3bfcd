"""`Client`, `Collection` and discovery."""

from ktrio._client._apply import ABSENT_VERSION
from ktrio._client._bodies import Propagation, as_yaml
from ktrio._client._client import Client, connect
from ktrio._client._collection import Collection
from ktrio._client._names import ApiResource
from ktrio._client._pages import MALFORMED, ObjectList, Paging, check_kind, row_reader, type_fields
from ktrio._client._pod_source import PodSource
from ktrio._client._refusals import is_stale
from ktrio._client._scope import Target, check_segment
from ktrio._client._source import Source, WatchConnection
from ktrio._client._stale_owners import moved_owners
from ktrio._client._tables import TableColumn, TableRow, is_table
from ktrio._client._variants import (
    as_table,
    chosen_manager_of,
    client_of,
    has_default_namespace,
    includes,
    known_type,
    manager_of,
    matches_filters,
    namespaces_of,
    selectors_of,
    server_of,
    whole_objects,
    with_field_manager,
    without_filters,
)

__all__ = [
    "ABSENT_VERSION",
    "MALFORMED",
    "ApiResource",
    "Client",
    "Collection",
    "ObjectList",
    "Paging",
    "PodSource",
    "Propagation",
    "Source",
    "TableColumn",
    "TableRow",
    "Target",
    "WatchConnection",
    "as_table",
    "as_yaml",
    "check_kind",
    "check_segment",
    "chosen_manager_of",
    "client_of",
    "connect",
    "has_default_namespace",
    "includes",
    "is_stale",
    "is_table",
    "known_type",
    "manager_of",
    "matches_filters",
    "moved_owners",
    "namespaces_of",
    "row_reader",
    "selectors_of",
    "server_of",
    "type_fields",
    "whole_objects",
    "with_field_manager",
    "without_filters",
]
