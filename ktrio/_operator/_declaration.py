"""`Controller`: what one controller of an operator wants. A value, with no I/O."""

import itertools
import re
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Generic, TypeVar

import attrs

from ktrio._controller import KEY_RETRY, Mapper, check_cleanup, check_finalizer_for
from ktrio._core import (
    Notice,
    ObjectKey,
    Retry,
    check_callable,
    check_count,
    check_plain_function,
    check_seconds,
    check_type,
    describe_type,
    labels_match,
)
from ktrio._model import resource_type
from ktrio._operator._context import Context
from ktrio._operator._reads import selector_terms
from ktrio.models import Resource
from ktrio.models.meta_v1 import LabelSelector

T = TypeVar("T", bound=Resource)


def listed(option: str) -> Callable[[Iterable[Any]], tuple[Any, ...]]:
    """A converter, since a frozen value must not share a list with its maker."""

    def convert(values: Iterable[Any]) -> tuple[Any, ...]:
        if isinstance(values, str | Mapping | type) or not isinstance(values, Iterable):
            raise ValueError(f"{option} takes a list, even of one")
        return tuple(values)

    return convert


def check_kind(option: str, kind: object) -> None:
    if not (isinstance(kind, type) and issubclass(kind, Resource)):
        raise ValueError(
            f"{option} takes the class of a kind, such as Pod, not {describe_type(kind)}"
        )
    resource_type(kind)


@attrs.frozen
class Controller(Generic[T]):
    """One controller of an `Operator`. Making it does no I/O.

    Its calls are those of `run_controller`, with a `Context` as their second argument. What a call
    changes in its object's `status` is stored when it ends, however it ends.
    """

    kind: type[T]
    """The class of the objects to reconcile."""
    reconcile: Callable[[T, Context], Awaitable[float | timedelta | None]]
    """Makes the world match one object. It may return a delay, or raise `Later` or `Stalled`."""
    owns: Sequence[type[Resource]] = attrs.field(default=(), kw_only=True)
    """The kinds of `context.children`. A change to a child wakes its owner."""
    reads: Sequence[type[Resource]] = attrs.field(default=(), kw_only=True)
    """The kinds that `context.get` and `context.list` may read."""
    selector: str | Mapping[str, Any] | LabelSelector | None = attrs.field(
        default=None, kw_only=True
    )
    """Only objects with these labels are reconciled, as for `Collection.with_selector`."""
    finalizer: str | None = attrs.field(default=None, kw_only=True)
    """Added to each object before its first reconcile, and removed after `cleanup`."""
    cleanup: Callable[[T, Context], Awaitable[float | timedelta | None]] | None = attrs.field(
        default=None, kw_only=True
    )
    """Called in place of `reconcile` once an object's deletion has begun."""
    name: str | None = attrs.field(default=None, kw_only=True)
    """Its field manager, by default the operator's name. It also names it in logs and metrics."""
    conditions: bool = attrs.field(default=True, kw_only=True)
    """Keep `Ready`, `Reconciling`, `Stalled` and `observedGeneration`, if it is a custom kind whose
    status has `conditions`. Turn it off for a kind whose status is another operator's."""
    workers: int = attrs.field(default=8, kw_only=True)
    """How many objects each replica reconciles at once."""
    timeout: float = attrs.field(default=300.0, kw_only=True)
    """Seconds after which a call is cancelled, and counts as failed."""
    grace_period: float | None = attrs.field(default=None, kw_only=True)
    """Seconds that calls in progress get at a stop or a handover, as for `run_controller`."""
    retry: Retry = attrs.field(default=KEY_RETRY, kw_only=True)
    """The backoff of a failing object. Start from `Retry.for_reconciles()`."""
    changed: Callable[[T, T], bool] | None = attrs.field(default=None, kw_only=True)
    """Says whether a change to an object matters, as `generation_changed` does."""
    watches: Sequence[tuple[type[Resource], Mapper]] = attrs.field(default=(), kw_only=True)
    """Pairs of a kind, and a function that says which objects to reconcile for one of its own."""
    triggers: AsyncIterable[Resource | ObjectKey] | None = attrs.field(default=None, kw_only=True)
    """Objects or keys to reconcile, as they come. Those of another replica are passed over."""
    on_error: Callable[[Exception, Any], object] | None = attrs.field(default=None, kw_only=True)
    """Gets what `changed` or a function in `watches` raised, which otherwise ends the operator."""
    on_notice: Callable[[Notice], object] | None = attrs.field(default=None, kw_only=True)
    """A plain function that is told what this controller does."""

    def __attrs_post_init__(self) -> None:
        for option in ("owns", "reads", "watches"):
            object.__setattr__(self, option, listed(option)(getattr(self, option)))
        check_kind("Controller", self.kind)
        check_callable("reconcile", self.reconcile)
        for entry in self.watches:
            if not (isinstance(entry, tuple) and len(entry) == 2):
                raise ValueError("each entry of watches is a pair: (class, function)")
            check_kind("watches", entry[0])
            check_plain_function("a function in watches", entry[1])
        for kind in self.reads:
            check_kind("reads", kind)
        own = resource_type(self.kind)
        for kind in self.owns:
            check_kind("owns", kind)
            if own.namespaced and not resource_type(kind).namespaced:
                raise ValueError(f"a {kind.__name__} has no namespace, so no {own.kind} can own it")
        if len(set(self.owns)) < len(self.owns):
            raise ValueError("owns names a kind twice")
        selector_terms(self.selector)
        check_cleanup(self.finalizer, self.cleanup)
        if self.finalizer is not None:
            check_finalizer_for(own, self.finalizer)
        check_type("name", self.name, str, optional=True)
        check_type("conditions", self.conditions, bool)
        check_count("workers", self.workers)
        check_seconds("timeout", self.timeout, infinite=True)
        if self.grace_period is not None:
            check_seconds("grace_period", self.grace_period, zero=True, infinite=True)
        check_type("retry", self.retry, Retry)
        for option in ("changed", "on_error", "on_notice"):
            check_plain_function(option, getattr(self, option), optional=True)


def check_side_by_side(controllers: Sequence[Controller[Any]], operator: str) -> None:
    """Refuse two that could reconcile one object, and would then undo each other's work."""
    for one, other in itertools.combinations(controllers, 2):
        kinds = {(type.group, type.kind) for type in map(resource_type, (one.kind, other.kind))}
        if len(kinds) > 1 or _are_apart(one, other):
            continue
        both = f"two controllers of {resource_type(one.kind).kind}"
        if (one.name or operator) == (other.name or operator) and set(one.owns) & set(other.owns):
            raise ValueError(
                f"{both} share a field manager, and would prune each other's children: "
                "give each its own name="
            )
        if one.finalizer and one.finalizer == other.finalizer:
            raise ValueError(f"{both} have the finalizer {one.finalizer!r}: give each its own")


def _are_apart(one: Controller[Any], other: Controller[Any]) -> bool:
    """Whether one demands a label that the other rules out."""
    ours, theirs = selector_terms(one.selector), selector_terms(other.selector)
    return any(
        not labels_match([term], {match[1]: match[2]})
        for demands, terms in [(ours, theirs), (theirs, ours)]
        for demand in demands
        if (match := re.fullmatch(r"([^=! ]+) ?==? ?([^= ]*)", demand))
        for term in terms
        if re.match(rf"(! ?)?{re.escape(match[1])}(?![\w./-])", term)
    )
