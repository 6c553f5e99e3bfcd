"""Run the watches on Trio and the screen on asyncio, and end both when either ends."""

import asyncio
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import trio

from ktrio._cli._console import tell
from ktrio._cli._live._board import Board
from ktrio._cli._live._screen import LiveApp
from ktrio._cli._rows import Layout
from ktrio._cli._targets import Target
from ktrio._client import as_table
from ktrio._core import KtrioError, Retry, first_error, open_hidden_nursery
from ktrio._watch import watch

# Somebody is looking, and would not wait half a minute to see that the server is back.
_RETRY = Retry(max_delay=4)


async def show_live(targets: Sequence[Target], layout: Layout) -> int:
    """Return the exit status. Trio must be a guest of asyncio."""
    board = Board(targets, layout)
    app = LiveApp(board)

    async def follow(target: Target) -> None:
        on_notice = partial(board.on_notice, target)
        rows = as_table(target.collection)
        async for item in watch(rows, markers=True, retry=_RETRY, on_notice=on_notice):
            board.on_item(target, item, time.time())

    with _terminal_from_stdout(), _warnings_afterwards(), first_error():
        async with open_hidden_nursery() as nursery:
            for target in targets:
                nursery.start_soon(follow, target)
            nursery.start_soon(_keep_cells_current, board)
            await _run_app(app)
            nursery.cancel_scope.cancel()
    return app.return_code or 0


async def _keep_cells_current(board: Board) -> None:
    """When a CRD gets new columns, a watch brings their cells only for the objects that change."""
    while True:
        await trio.sleep(1)
        for target in list(board.outdated):
            board.outdated.remove(target)
            try:
                board.update_cells(target, await as_table(target.collection).list(), time.time())
            except KtrioError:  # the watch meets the same trouble, and tells of it
                board.outdated.add(target)


async def _run_app(app: LiveApp) -> None:
    """However this ends, the terminal is restored by then."""
    loop, token, done = asyncio.get_running_loop(), trio.lowlevel.current_trio_token(), trio.Event()
    # Without the mouse, so that the terminal still selects a name for copying.
    running = asyncio.run_coroutine_threadsafe(app.run_async(mouse=False), loop)
    running.add_done_callback(lambda _: token.run_sync_soon(done.set))
    try:
        await done.wait()
    finally:
        app.closing = True
        with trio.CancelScope(shield=True):
            await done.wait()
    running.result()


@contextmanager
def _terminal_from_stdout() -> Iterator[None]:
    """Textual draws on standard error and reads standard input, which may be redirected."""
    streams = vars(sys)
    before = {name: streams[name] for name in ("__stdin__", "__stderr__")}
    streams["__stderr__"] = sys.stdout
    if not (sys.stdin and sys.stdin.isatty()):
        streams["__stdin__"] = sys.stdout
    try:
        yield
    finally:
        streams.update(before)


@contextmanager
def _warnings_afterwards() -> Iterator[None]:
    """Textual swallows whatever is printed while it has the screen."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                tell(f"warning: {message}")
