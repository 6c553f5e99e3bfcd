"""One call of an operator's controller: its context, its timeout, and what is stored after it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any

import attrs
import trio

from ktrio._client import Collection
from ktrio._controller import CurrentCall, children, current_call, outcome_of, prune_now, unwrap
from ktrio._core import KtrioError, is_missing, leaves
from ktrio._model import unread_copy
from ktrio._operator._context import Context, Surroundings
from ktrio._operator._declaration import Controller
from ktrio._operator._reads import Readers, Reads
from ktrio._operator._reporting import Report, has_status
from ktrio.models import Resource

# The status of a call that is cancelled from outside must not hold up a shutdown for long.
_LAST_WRITE_SECONDS = 3.0


@attrs.frozen(kw_only=True)
class Calls:
    """Gives `run_controller`'s machinery the functions of one object that it expects."""

    _controller: Controller[Any]
    _surroundings: Surroundings
    _readers: Readers
    _objects: Collection[Any]
    _owned: Sequence[Collection[Any]]
    #: Whether it is this controller that keeps an object's conditions.
    _speaks_for: Callable[[Resource], bool]

    async def reconcile(self, obj: Resource) -> object:
        if obj.metadata.deletion_timestamp is not None:
            return None  # its children are being collected, and a status would tell nobody
        return await self._call(self._controller.reconcile, obj, is_cleanup=False)

    async def cleanup(self, obj: Resource) -> object:
        assert self._controller.cleanup is not None
        return await self._call(self._controller.cleanup, obj, is_cleanup=True)

    async def _call(
        self,
        function: Callable[[Any, Context], Awaitable[object]],
        obj: Resource,
        *,
        is_cleanup: bool,
    ) -> object:
        call = current_call()
        assert call is not None
        memory = call.remember()
        reads = memory.reads = memory.reads or Reads(self._readers, call.key)
        # An object that went without heeding its finalizer has no status to store.
        exists = not is_cleanup or obj.metadata.deletion_timestamp is not None
        report = None
        if exists and has_status(type(obj)):
            report = Report(obj, call, conditions=self._speaks_for(obj))
        context = Context(self._surroundings, unread_copy(obj), reads, None)
        result, end = None, None
        try:
            result = await self._run(function, obj, context, call)
        except Exception as error:
            end = outcome_of(leaves(error)) or unwrap(error)
        except BaseException:
            if report is not None:
                with trio.move_on_after(_LAST_WRITE_SECONDS, shield=True), suppress(KtrioError):
                    await report.store(self._objects, None, judged=False)
            raise
        finally:
            context._reads = None
            reads.end_call(whole=end is None or outcome_of([end]) is not None)
        if report is not None:
            await self._store(report, context, end, judged=end is not None or not is_cleanup)
        if end is not None:
            raise end
        return result

    async def _run(
        self,
        function: Callable[[Any, Context], Awaitable[object]],
        obj: Resource,
        context: Context,
        call: CurrentCall,
    ) -> object:
        """Prunes here, so that a failure of that shows in the status too."""
        with trio.move_on_after(self._controller.timeout):
            try:
                async with AsyncExitStack() as stack:
                    if self._owned:
                        block = children(obj, *self._owned)
                        context._children = await stack.enter_async_context(block)
                    result = await function(obj, context)
            except Exception as error:
                if outcome_of(leaves(error)) is not None:
                    await prune_now(call)
                raise
            await prune_now(call)
            return result
        raise trio.TooSlowError(f"not done in {self._controller.timeout:g} s")

    async def _store(
        self, report: Report, context: Context, end: Exception | None, *, judged: bool
    ) -> None:
        try:
            news = await report.store(self._objects, end, judged=judged)
        except KtrioError as error:
            if is_missing(error):
                return
            if end is None or outcome_of([end]) is not None:
                raise
            end.add_note(f"the status was not stored either: {error}")
        else:
            if news is not None:
                await context.event(news.reason, news.message, warning=news.is_warning)
