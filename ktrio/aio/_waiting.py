"""How an asyncio task waits for a job. Cancelling the task cancels the job."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ktrio._doors import Block, Feed, Job, Question


async def run(job: Job) -> Any:
    await _see_through(job, job.start, lambda: job.done)
    return job.result()


async def enter(block: Block, *, cancel: bool = True) -> Any:
    """Without `cancel`, a cancellation leaves the block to go on opening."""
    wait = _see_through if cancel else _wait
    await wait(block, block.start, lambda: block.entered or block.done)
    if not block.entered:
        block.check_open()
    return block.value


async def leave(block: Block, raised: BaseException | None = None) -> None:
    ask = partial(block.leave, failed=raised is not None)
    if isinstance(raised, GeneratorExit) or not block.thread.can_wait:  # the loop may be gone
        return ask()
    await _see_through(block, ask, lambda: block.done)
    block.raise_unheard(raised)


async def wait_for_items(feed: Feed) -> None:
    """At the stream's end it raises StopAsyncIteration."""
    await _wait(feed, feed.thread.check_caller, feed.poll)
    if feed.is_exhausted():
        raise StopAsyncIteration


async def _see_through(job: Job, begin: Callable[[], None], until: Callable[[], bool]) -> None:
    job.thread.check_caller()
    try:
        await _wait(job, begin, until)
    except GeneratorExit:
        job.cancel()
        raise
    except BaseException as error:
        job.cancel()
        # Once the caller goes on, nothing more is sent. A second cancellation ends this wait too.
        await _wait(job, lambda: None, lambda: job.done, answering=False)
        for note in job.notes:
            error.add_note(note)
        raise


async def _wait(
    job: Job, begin: Callable[[], None], until: Callable[[], bool], *, answering: bool = True
) -> None:
    loop, news = asyncio.get_running_loop(), asyncio.Event()

    def bell() -> None:
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(news.set)

    job.bells.append(bell)
    try:
        begin()
        while True:
            news.clear()
            over = until()
            while answering and job.questions:
                await _answer(job.questions.popleft())
            if over:
                return
            await news.wait()
    finally:
        job.bells.remove(bell)


async def _answer(question: Question) -> None:
    try:
        if inspect.isawaitable(value := question.function()):
            value = await value
    except Exception as error:
        question.answer(error=error)
    else:
        question.answer(value)
