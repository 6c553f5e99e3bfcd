"""The unset defaults that an apply sends after all, since leaving them out would erase them.

Those are the ones that this manager has applied at that value, as ktrio 0.1 did with all of them,
and that the kind's schema would not fill in again.
"""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs

from ktrio._client._backend import Kept
from ktrio._client._bodies import Reference
from ktrio._client._managed_fields import (
    Entry,
    FieldSet,
    applied_fields,
    entries_of,
    fields_of,
    is_applied_by,
    is_same_item,
    keys_of,
    locate,
)
from ktrio._client._scope import Target
from ktrio._client._writes import Writer
from ktrio._core import TooLarge
from ktrio._model import Resource, Unset, added_fields, to_dict, to_json, value_at


class KeptDefaults:
    """For one apply of `manifest`, from which `unset` are left out."""

    def __init__(
        self, writer: Writer, ref: Reference, target: Target, manifest: dict[str, Any], unset: Unset
    ) -> None:
        self._writer, self._type, self._manifest = writer, target.type, manifest
        self._backend = writer.query.backend
        part = writer.subresource
        self._unset = {path: value for path, value in unset.items() if part in (None, path[0])}
        self._key = target.type, ref.namespace or target.namespace, ref.name, writer.manager, part
        self._kept: Unset = {}
        self._uid: str | None = None

    @property
    def at_risk(self) -> Unset:
        """Those that the server is not known to fill in."""
        fills_in = self._backend.schema_defaults.fills_in
        return {p: value for p, value in self._unset.items() if not fills_in(self._type, p, value)}

    @property
    def keeps_any(self) -> bool:
        return bool(self._kept)

    async def read_schema(self) -> None:
        await self._backend.schema_defaults.read(self._backend.session, self._type)

    def manifest(self) -> dict[str, Any]:
        """What to send."""
        if not self._kept:
            return self._manifest
        manifest = _filled(self._manifest, self._kept)
        # A version alone would let it make the object anew, and a new one does not get them.
        manifest["metadata"].setdefault("uid", self._uid)
        return manifest

    def recall(self, version: str | None) -> Kept | None:
        """Choose as the last time, if that holds at `version`. `None` is for whichever it was."""
        last = self._backend.kept_defaults.get(self._key)
        if last is None or last.digest != self._digest():
            return None
        if version and last.version not in (None, version):
            return None
        self._kept, self._uid = last.defaults, last.uid
        return last

    def choose(self, current: Resource | None, entries: list[Entry]) -> None:
        """Choose for the object as it is stored, if its owners are `entries`."""
        self._kept = {}
        if current is None or not (at_risk := self.at_risk):
            return
        manager, part = self._writer.manager, self._writer.subresource
        ours = applied_fields(entries, manager, part)
        others = [fields_of(e) for e in entries if not is_applied_by(e, manager, part)]
        if ours:
            whole = _filled(self._manifest, at_risk)
            chosen = _with_owned(self._manifest, whole, to_dict(current), _Owners(ours, others))
            self._kept, self._uid = dict(added_fields(self._manifest, chosen)), current.metadata.uid
        if entries == entries_of(current):
            self.remember(current, is_new=False)

    def remember(self, stored: Resource, *, is_new: bool) -> None:
        """The choice holds for `stored`, and for good if the server made it with all of them."""
        if not self.at_risk:
            self._backend.kept_defaults.pop(self._key, None)
            return
        last, digest = self._backend.kept_defaults.get(self._key), self._digest()
        if last and (last.digest, last.uid, last.version) == (digest, stored.metadata.uid, None):
            return
        version = None if is_new and self._has_all(stored) else stored.metadata.resource_version
        kept = Kept(digest, stored.metadata.uid, version, self._kept)
        self._backend.kept_defaults.keep(self._key, kept)

    def _has_all(self, stored: Resource) -> bool:
        with suppress(LookupError, TypeError, TooLarge):
            plain = to_dict(stored)
            return all(value_at(plain, path) == value for path, value in self.at_risk.items())
        return False

    def _digest(self) -> bytes:
        """Of the unset defaults, and of the lists' items that hold them, which may move."""
        items = {p[: n + 1] for p in self._unset for n, key in enumerate(p) if isinstance(key, int)}
        held = [value_at(self._manifest, path) for path in sorted(items)]
        return hashlib.sha256(to_json([list(self._unset.items()), held])).digest()


def _filled(manifest: dict[str, Any], defaults: Unset) -> dict[str, Any]:
    filled = copy.deepcopy(manifest)
    for path, value in defaults.items():
        parent: Any = filled
        for key in path[:-1]:
            parent = parent[key] if isinstance(key, int) else parent.setdefault(key, {})
        parent[path[-1]] = value
    return filled


@attrs.frozen
class _Owners:
    """Of one part of a stored object."""

    ours: FieldSet
    others: list[FieldSet]

    @property
    def is_atomic(self) -> bool:
        """Whether it is ours as a whole. One that we applied empty may hold the others' fields."""
        return not self.ours and not any(self.others)

    def below(self, step: str) -> "_Owners | None":
        """`None` if that is not ours."""
        if self.is_atomic:
            return self
        if step not in self.ours:
            return None
        return _Owners(self.ours[step], [fields[step] for fields in self.others if step in fields])


def _with_owned(given: Any, whole: Any, stored: Any, owners: _Owners) -> Any:
    """`given`, with whatever more `whole` has that is stored at that value and is ours."""
    if given == whole or type(stored) is not type(whole):
        return given
    result = copy.copy(given)
    if isinstance(whole, list):
        for index, item, below in _pairs(whole, stored, owners):
            result[index] = _with_owned(given[index], whole[index], item, below)
        return result
    for key, value in whole.items():
        if key not in stored or (inner := owners.below(f"f:{key}")) is None:
            continue
        if key in given:
            result[key] = _with_owned(given[key], value, stored[key], inner)
        elif part := _owned(value, stored[key], inner):
            result[key] = part[0]
    return result


def _owned(default: Any, stored: Any, owners: _Owners) -> list[Any]:
    """As much of `default` as is stored and ours, in a list that is empty if there is none."""
    part: Any = None
    if isinstance(default, dict):
        part = _with_owned({}, default, stored, owners)
    elif owners.is_atomic:
        return [default] if default == stored else []
    elif isinstance(default, list) and isinstance(stored, list):
        pairs = _pairs(default, stored, owners)
        part = [p for index, item, below in pairs for p in _owned(default[index], item, below)]
    return [part] if part or part == default else []


def _pairs(
    items: list[Any], stored: list[Any], owners: _Owners
) -> Iterator[tuple[int, Any, _Owners]]:
    """The indexes of the `items` that we have applied before, each with its stored form."""
    places = {step: at for step in owners.ours if isinstance(at := locate(stored, step), int)}
    if keyed := {step: keys for step in places if (keys := keys_of(step))}:
        for index, item in enumerate(items):
            step = next((s for s, keys in keyed.items() if is_same_item(keys, item, keys)), None)
            if step and (below := owners.below(step)):
                yield index, stored[places[step]], below
        return
    ours = stored if owners.is_atomic else [stored[at] for at in places.values()]
    for index, item in sorted(_most_alike(items, ours).items()):
        yield index, item, _Owners({}, [])


def _most_alike(items: list[Any], stored: list[Any]) -> dict[int, Any]:
    """In a list without keys, a changed item is taken for the stored one that it is most like."""
    found, left = {}, list(stored)
    for index, item in enumerate(items):
        if item in left:
            found[index] = left.pop(left.index(item))
    changed = [(i, new) for i, new in enumerate(items) if i not in found and isinstance(new, dict)]
    olds = {at: old for at, old in enumerate(left) if isinstance(old, dict)}
    ranked = sorted(
        (-sum(old.get(key) == value for key, value in new.items()), index, at)
        for index, new in changed
        for at, old in olds.items()
    )
    for _, index, at in ranked:
        if index not in found and at in olds:
            found[index] = olds.pop(at)
    return found
