"""Read manifests from files. No network."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from ktrio._core import (
    ApiWarning,
    DecodeError,
    ManifestError,
    describe_type,
    parse_documents,
    printable,
    read_documents,
)
from ktrio.models import Object, Resource, builtin_model, from_dict

_SUFFIXES = (".json", ".yaml", ".yml")


@attrs.frozen
class Manifest:
    """An `object` that `load_manifests` read, and its `source`.

    `source` says where it was found, such as `app.yaml, document 2`. Errors from `apply_all` begin
    with it.
    """

    object: Resource
    """The built-in model if there is one, else an `Object`."""
    source: str
    """The file and the document that it was read from."""


def load_manifests(
    *paths: str | os.PathLike[str], text: str | bytes | None = None, recursive: bool = False
) -> list[Manifest]:
    """Read objects from YAML or JSON, as kubectl does. Raises `ManifestError` for bad input.

    Each of `paths` is a file or a folder. Of a folder, the `.yaml`, `.yml` and `.json` files are
    read in order of name, and with `recursive` those of its subfolders too. `text` is content that
    you already have, and is read last. A `List` gives its items, and empty documents are skipped.
    If there is no object at all, an `ApiWarning` says so.
    """
    if not paths and text is None:
        raise ValueError("give a file, a folder or text=")
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"each of paths must be a file or a folder, not {describe_type(path)}")
    try:
        files = [file for path in paths for file in _files(Path(path), recursive)]
        read = [(str(file), read_documents(file)) for file in files]
        if text is not None:
            read.append(("<text>", parse_documents(text, "<text>")))
    except DecodeError as error:
        raise ManifestError(str(error)) from None
    except OSError as error:
        raise ManifestError(printable(f"{error.filename}: {error.strerror}")) from None
    manifests = [
        manifest
        for name, documents in read
        for number, document in enumerate(documents, 1)
        if document is not None and document != {}
        for manifest in _flatten(document, printable(f"{name}, document {number}"))
    ]
    if not manifests:
        given = [*map(str, paths), *["<text>"] * (text is not None)]
        warnings.warn(printable(f"no object in {', '.join(given)}"), ApiWarning, stacklevel=2)
    return manifests


def _files(path: Path, recursive: bool) -> list[Path]:
    if not path.is_dir():
        return [path]
    entries = path.rglob("*") if recursive else path.iterdir()
    files = sorted(entry for entry in entries if entry.suffix in _SUFFIXES and not entry.is_dir())
    if not files:
        raise ManifestError(printable(f"{path}: the folder has no {', '.join(_SUFFIXES)} file"))
    return files


def _flatten(document: Any, source: str) -> Iterator[Manifest]:
    if not isinstance(document, dict):
        found = "a list" if isinstance(document, list) else "a single value"
        raise ManifestError(f"{source}: expected an object with apiVersion and kind, not {found}")
    for field in ("apiVersion", "kind"):
        if not document.get(field) or not isinstance(document[field], str):
            raise ManifestError(f"{source}: {field} is missing or is not a string")
    api_version, kind = document["apiVersion"], document["kind"]
    if not (kind.endswith("List") and "items" in document):
        yield Manifest(from_dict(builtin_model(api_version, kind) or Object, document), source)
        return
    if not isinstance(document["items"], list | None):
        raise ManifestError(f"{source}: items must be a list")
    # The items of a typed list, as the server writes it, do not repeat their type.
    implied = {"apiVersion": api_version, "kind": kind[:-4]} if kind != "List" else {}
    for number, item in enumerate(document["items"] or (), 1):
        typed = implied | item if isinstance(item, dict) else item
        yield from _flatten(typed, f"{source}, item {number}")
