"""`Webhooks`: the handlers, and the application that calls them."""

import importlib.util
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Literal, TypeVar

import trio

from ktrio._core import check_callable, check_count, printable
from ktrio._crd import CONVERSION_PATH, WebhookAddress
from ktrio._serve import Receive, Refusal, Request, Response, Scope, Send, answer
from ktrio.models import Resource
from ktrio.models.admissionregistration_v1 import (
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
)
from ktrio.models.meta_v1 import LabelSelector
from ktrio.webhooks._admission import Hook, admit
from ktrio.webhooks._calls import logger
from ktrio.webhooks._conversion import Conversions
from ktrio.webhooks._review import Operation, Review
from ktrio.webhooks._settings import check_choice, configurations, make_hook

T = TypeVar("T", bound=Resource)
U = TypeVar("U", bound=Resource)

_CONVERSION_TIMEOUT = 30  # fixed in the API server


class Webhooks:
    """An ASGI application of admission and conversion webhooks, for `ktrio.serve`.

    Args:
        max_admission_size: The bytes above which an admission review gets a 413. One holds at
            most two objects.
        max_conversion_size: The same for a conversion review, which may hold a whole list.
    """

    def __init__(
        self, *, max_admission_size: int = 16 << 20, max_conversion_size: int = 128 << 20
    ) -> None:
        check_count("max_admission_size", max_admission_size)
        check_count("max_conversion_size", max_conversion_size)
        self._max_admission_size = max_admission_size
        self._max_conversion_size = max_conversion_size
        self._hooks: dict[str, Hook] = {}  # by path
        self._conversions = Conversions()

    def validate(
        self,
        cls: type[T],
        handler: Callable[[Review[T]], Awaitable[None] | None],
        *,
        operations: Sequence[Operation] | None = None,
        subresource: str | None = None,
        name: str | None = None,
        namespace_selector: Mapping[str, str] | LabelSelector | None = None,
        object_selector: Mapping[str, str] | LabelSelector | None = None,
        match_conditions: Sequence[str] = (),
        failure_policy: Literal["Fail", "Ignore"] = "Fail",
        timeout: int = 10,
    ) -> None:
        """Have `handler` judge requests for the kind `cls`, once all mutations are made.

        It admits by returning `None`, and refuses by raising `Denied`. Any other exception, any
        other result and running out of time refuse too, and are logged.

        Args:
            cls: The kind. Requests for its other versions are converted to this one.
            handler: A function of one `Review`. It may be a plain one if it never blocks.
            operations: By default `["CREATE", "UPDATE"]`, or `["CONNECT"]` for a subresource
                such as `"exec"`. Add `"DELETE"` to be asked about deletions.
            subresource: Judge requests for this one, such as `"status"`, in place of those for
                the object. Some have a kind of their own, such as `Scale`: use `Review[Any]`.
            name: The start of the webhook's name and the end of its path. The default is the
                handler's name.
            namespace_selector: Be asked only about namespaces with these labels.
            object_selector: Be asked only about objects that have these labels, or had them.
            match_conditions: Be asked only if all these CEL expressions hold.
            failure_policy: What the API server does if it gets no answer: refuse, or go on.
            timeout: Seconds that the API server waits, from 1 to 30. The handler is cancelled a
                little sooner, so that the refusal arrives.
        """
        hook = make_hook(
            cls,
            handler,
            operations=operations,
            subresource=subresource,
            name=name,
            namespace_selector=namespace_selector,
            object_selector=object_selector,
            match_conditions=match_conditions,
            failure_policy=failure_policy,
            timeout=timeout,
            reinvocation_policy=None,
        )
        self._add(hook)

    def mutate(
        self,
        cls: type[T],
        handler: Callable[[Review[T]], Awaitable[None] | None],
        *,
        operations: Sequence[Operation] | None = None,
        subresource: str | None = None,
        name: str | None = None,
        namespace_selector: Mapping[str, str] | LabelSelector | None = None,
        object_selector: Mapping[str, str] | LabelSelector | None = None,
        match_conditions: Sequence[str] = (),
        failure_policy: Literal["Fail", "Ignore"] = "Fail",
        timeout: int = 10,
        reinvocation_policy: Literal["Never", "IfNeeded"] = "Never",
    ) -> None:
        """Have `handler` change `review.object`. The reply holds just that difference.

        Fields that `cls` does not declare are kept. The handler may see an object that it has
        changed before, and one that the schema has not been checked against yet.

        It refuses as for `validate`, which also explains `operations`, `subresource`, `name`,
        `namespace_selector`, `object_selector`, `match_conditions`, `failure_policy` and `timeout`.
        With a `reinvocation_policy` of `"IfNeeded"`, it is called again if a later webhook
        changes the object.
        """
        if importlib.util.find_spec("jsonpatch") is None:
            raise ImportError('Webhooks.mutate needs the extra "webhooks"')
        check_choice("reinvocation_policy", reinvocation_policy, ("Never", "IfNeeded"))
        hook = make_hook(
            cls,
            handler,
            operations=operations,
            subresource=subresource,
            name=name,
            namespace_selector=namespace_selector,
            object_selector=object_selector,
            match_conditions=match_conditions,
            failure_policy=failure_policy,
            timeout=timeout,
            reinvocation_policy=reinvocation_policy,
        )
        self._add(hook)

    def convert(
        self, source: type[T], target: type[U], function: Callable[[T], Awaitable[U] | U]
    ) -> None:
        """Have `function` turn a `source` into a `target`, two versions of one kind.

        Add the way back too. Versions with no function between them are converted by way of
        others. The object may be partial, with even required fields absent.

        The result gets the original's metadata, of which `function` can change only labels and
        annotations. If it has no status, it gets the original's.
        """
        check_callable("function", function)
        self._conversions.add(source, target, function)

    @property
    def converted_crds(self) -> list[str]:
        """The sorted names of the CRDs that `convert` was called for, as in `crons.example.com`."""
        return sorted(self._conversions.crds)

    def configurations(
        self, name: str, address: WebhookAddress
    ) -> list[MutatingWebhookConfiguration | ValidatingWebhookConfiguration]:
        """The two objects, both called `name`, that make the API server call `address`.

        Apply them with `ktrio.apply_all`. Conversion is set up in the CRD: give the same address
        to `ktrio.crd_for`. This does no I/O, and gives the same objects on every run.

        Behind a Service, a hook that could keep its own pods from starting is not asked about the
        Service's namespace or `kube-system`, unless one of its selectors demands a label.
        """
        return configurations(self._hooks.values(), name, address)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await answer(self._respond, scope, receive, send)

    def _add(self, hook: Hook) -> None:
        if hook.path in self._hooks:
            raise ValueError(f"there is already a webhook called {hook.name}: give another name=")
        self._hooks[hook.path] = hook

    async def _respond(self, request: Request) -> Response:
        hook = self._hooks.get(request.path)
        try:
            if hook is None and request.path != CONVERSION_PATH:
                raise Refusal(404, "no such webhook; is its configuration out of date?")
            request.require("POST")
            timeout = hook.settings["timeoutSeconds"] if hook else _CONVERSION_TIMEOUT
            deadline = _deadline(request, timeout)
            limit = self._max_admission_size if hook else self._max_conversion_size
            with trio.move_on_at(deadline) as reading:
                body = await request.read(limit)
            if reading.cancelled_caught:
                raise Refusal(408, "the body did not arrive in time")
            if hook is None:
                return await self._conversions.answer(body, deadline)
            return await admit(hook, body, deadline)
        except Refusal as refusal:
            logger.warning("webhook at %s: %s", printable(request.path), printable(str(refusal)))
            raise


def _deadline(request: Request, configured: float) -> float:
    """Before the API server gives up, since with the policy `Ignore` it would then admit."""
    stated = re.fullmatch(r"([1-9][0-9]?)s", request.query.get("timeout", ""))
    seconds = float(stated[1]) if stated else configured
    return trio.current_time() + seconds - min(seconds / 4, 1.0)
