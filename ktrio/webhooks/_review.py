"""What a handler is given, and what it raises."""

from typing import Generic, Literal, TypeAlias, TypeVar, get_args

from ktrio._core import check_type, printable
from ktrio.models import Resource
from ktrio.models.authentication_v1 import UserInfo

T = TypeVar("T", bound=Resource)
Operation: TypeAlias = Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
OPERATIONS: tuple[Operation, ...] = get_args(Operation)


class Denied(Exception):
    """Raise it in a handler to refuse the request. Whoever made that is shown `message`.

    `code` is the HTTP status that they get: 403 is `ktrio.Forbidden`, and 422 `ktrio.Invalid`.
    """

    def __init__(self, message: str, *, code: int = 403) -> None:
        check_type("message", message, str)
        if not (isinstance(code, int) and 400 <= code <= 599):
            raise ValueError(f"code must be an HTTP status from 400 to 599, not {code!r}")
        super().__init__(message)
        self.code = code
        """The HTTP status that whoever made the request gets."""


class Review(Generic[T]):
    """A request that the API server asks about. Make one yourself to test a handler alone.

    Args:
        object: The object as it would be stored. A DELETE has none.
        old_object: The object as it is stored, for an UPDATE or a DELETE.
        operation: A patch or an apply counts as an UPDATE, or as a CREATE if the object is new.
        name: The object's name. It is empty while the server has yet to generate one.
        namespace: Its namespace, or `None` for a kind of the whole cluster.
        subresource: Such as `"status"`, if the request is for one.
        user: Who makes the request: `username`, `uid`, `groups` and `extra`.
        dry_run: Whether nothing will be stored. A handler must then change nothing elsewhere.
    """

    def __init__(
        self,
        object: T | None = None,
        *,
        old_object: T | None = None,
        operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"] = "CREATE",
        name: str = "",
        namespace: str | None = None,
        subresource: str | None = None,
        user: UserInfo | None = None,
        dry_run: bool = False,
    ) -> None:
        check_type("object", object, Resource, optional=operation == "DELETE")
        check_type("old_object", old_object, Resource, optional=True)
        check_type("user", user, UserInfo, optional=True)
        if operation not in OPERATIONS:
            raise ValueError(f"operation must be one of {OPERATIONS}, not {operation!r}")
        self._object = object
        self.old_object = old_object
        """The object as it is stored, for an UPDATE or a DELETE, and otherwise `None`."""
        self.operation = operation
        """`"CREATE"`, `"UPDATE"`, `"DELETE"` or `"CONNECT"`."""
        self.name = name
        """The object's name. It is empty while the server has yet to generate one."""
        self.namespace = namespace
        """The object's namespace, or `None` for a kind of the whole cluster."""
        self.subresource = subresource
        """Such as `"status"`, if the request is for one."""
        self.user = UserInfo() if user is None else user
        """Who makes the request: `username`, `uid`, `groups` and `extra`."""
        self.dry_run = dry_run
        """Whether nothing will be stored."""
        self.warnings: list[str] = []
        """What `warn` was given."""

    def __repr__(self) -> str:
        return f"<Review {describe(self)}>"

    @property
    def object(self) -> T:
        """The object as it would be stored. A mutating handler changes it, or assigns another.

        A DELETE has none, and raises `AttributeError` here: read `old_object`.
        """
        if self._object is None:
            raise AttributeError("a DELETE has no object: read review.old_object")
        return self._object

    @object.setter
    def object(self, value: T) -> None:
        check_type("review.object", value, type(self.object))
        self._object = value

    def warn(self, text: str) -> None:
        """Show `text` to whoever made the request, whether or not that is admitted."""
        check_type("text", text, str)
        self.warnings.append(printable(text))  # the server drops one with a control character


def describe(review: Review[T]) -> str:
    """`UPDATE shop/web`."""
    key = "/".join(filter(None, [review.namespace, review.name]))
    return printable(f"{review.operation} {key}".rstrip())
