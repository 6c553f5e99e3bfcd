"""How a thread waits for a job. An interrupt, or any error that a signal raises, cancels it."""

import inspect
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from ktrio._doors import Block, Feed, Job, Question

# An interrupt that is no real signal, as in a notebook on Windows, wakes no thread that waits.
_POLL_SECONDS = 0.1
_LONG = 3600.0


def run(job: Job) -> Any:
    job.caller_may_block = True
    _see_through(job, job.start, lambda: job.done)
    return job.result()


def enter(block: Block, *, cancel: bool = True) -> Any:
    """Without `cancel`, an interrupt leaves the block to go on opening."""
    wait = _see_through if cancel else _wait
    wait(block, block.start, lambda: block.entered or block.done)
    if not block.entered:
        block.check_open()
    return block.value


def leave(block: Block, raised: BaseException | None = None) -> None:
    ask = partial(block.leave, failed=raised is not None)
    if not block.thread.can_wait:  # such as a generator that is collected in Trio's thread
        return ask()
    _see_through(block, ask, lambda: block.done)
    block.raise_unheard(raised)


def wait_for_items(feed: Feed, deadline: float) -> None:
    """At the deadline it returns with none. At the stream's end it raises StopIteration."""
    _wait(feed, feed.thread.check_caller, feed.poll, deadline=deadline)
    if feed.is_exhausted():
        raise StopIteration


def _see_through(job: Job, begin: Callable[[], None], until: Callable[[], bool]) -> None:
    job.thread.check_caller()
    try:
        _wait(job, begin, until)
    except BaseException as error:
        # Once the caller goes on, nothing more is sent. A second interrupt ends this wait too.
        _wait(job, job.cancel, lambda: job.done, answering=False)
        for note in job.notes:
            error.add_note(note)
        raise


def _wait(
    job: Job,
    begin: Callable[[], None],
    until: Callable[[], bool],
    *,
    answering: bool = True,
    deadline: float = math.inf,
) -> None:
    news: SimpleQueue[None] = SimpleQueue()  # unlike a Condition, no interrupt can corrupt it
    poll = _POLL_SECONDS if threading.current_thread() is threading.main_thread() else _LONG
    job.bells.append(bell := partial(news.put, None))
    try:
        begin()
        while True:
            over = until()
            while answering and job.questions:
                _answer(job.questions.popleft())
            if over or (left := deadline - monotonic()) <= 0:
                return
            with suppress(Empty):
                news.get(timeout=min(poll, left))
    finally:
        job.bells.remove(bell)


def _answer(question: Question) -> None:
    try:
        value = question.function()
        if inspect.iscoroutine(value):
            value.close()
            raise TypeError("ktrio.blocking takes plain functions, not async ones")
    except Exception as error:
        question.answer(error=error)
    else:
        question.answer(value)
