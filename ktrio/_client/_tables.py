"""The server's Table format, which holds the columns that kubectl prints. No I/O."""

from typing import Any

import msgspec

from ktrio._model import Fields, Model, Object, Resource, any_depth, field


class TableColumn(Model):
    name: str = field()
    type: str = field()
    format: str = field()
    #: Above 0 for a column that only `-o wide` shows.
    priority: int = 0


class TableRow(Resource):
    """An object's kind and metadata, and its line in the table.

    It has no cells and no columns if its API makes no tables, or if a list no longer showed it.
    """

    columns: list[TableColumn] = field()
    cells: list[Any] = field()
    #: The whole object, if that was asked for.
    object: Object | None = None


class _Row(msgspec.Struct):
    cells: msgspec.Raw
    object: dict[str, msgspec.Raw]


_read_rows = any_depth(msgspec.json.Decoder(list[_Row] | None).decode)
_read_columns = msgspec.json.Decoder(list[dict[str, Any]] | None).decode
_NULL = msgspec.Raw(b"null")


class RowReader:
    """Makes the fields of `TableRow`s, for one page or one stream. Raises as msgspec does."""

    def __init__(self, typed: Fields, *, whole_objects: bool) -> None:
        self._typed = typed
        self._whole_objects = whole_objects
        self._columns = msgspec.Raw(b"[]")

    def rows(self, table: Fields) -> list[Fields]:
        # Only a stream's first table has them, and that may be a bookmark.
        if columns := _read_columns(table.get("columnDefinitions", _NULL)):
            for column in columns:
                column.pop("description", None)  # most of the bytes
            self._columns = msgspec.Raw(msgspec.json.encode(columns))
        return [
            {**self.bare_row(row.object), "columns": self._columns, "cells": row.cells.copy()}
            for row in _read_rows(table.get("rows", _NULL)) or ()
        ]

    def bare_row(self, obj: Fields) -> Fields:
        """Copied, or one kept row would pin the whole page."""
        row = {**self._typed, "metadata": obj.get("metadata", _NULL).copy()}
        if self._whole_objects:
            row["object"] = msgspec.Raw(msgspec.json.encode(self._typed | obj))
        return row


def is_table(fields: Fields) -> bool:
    """By more than its kind, since a custom kind may be called Table too."""
    return "rows" in fields and fields.get("apiVersion") == msgspec.Raw(b'"meta.k8s.io/v1"')
