"""Keep secret values out of reprs."""

from typing import Any

# Tools that apply a manifest keep a copy of it, a Secret's data included, in these annotations.
# They are hidden on every kind, since metadata alone does not say which kind it belongs to.
_MANIFEST_COPIES = frozenset(
    {"kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"}
)
_SECRET_FIELDS = {
    "Secret": ("data", "stringData"),
    "TokenRequest": ("status",),
    "TokenReview": ("spec",),
}


class _Hidden:
    def __repr__(self) -> str:
        return "<hidden>"


HIDDEN = _Hidden()


class SecretDict(dict[str, Any]):
    """A dict whose repr shows only its keys."""

    def __repr__(self) -> str:
        return repr(hidden(self))


def hidden(value: Any) -> Any:
    """What to show in place of a secret value."""
    return dict.fromkeys(value, HIDDEN) if isinstance(value, dict) else HIDDEN


def secret_fields(kind: object) -> tuple[str, ...]:
    return _SECRET_FIELDS.get(kind, ()) if isinstance(kind, str) else ()


def redacted(value: Any, kind: object = None) -> Any:
    """A copy of lists and dicts to show, with whatever is secret at any depth hidden."""
    if isinstance(value, list | tuple):
        return [redacted(item, kind) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value, SecretDict):
        return hidden(value)
    kind = value.get("kind", kind)
    secret = _MANIFEST_COPIES.union(secret_fields(kind))
    return {
        key: hidden(item) if key in secret else redacted(item, item_kind(kind, key))
        for key, item in value.items()
    }


def item_kind(kind: object, key: str) -> str | None:
    """The items of a built-in list do not name their own kind."""
    return kind.removesuffix("List") if key == "items" and isinstance(kind, str) else None
