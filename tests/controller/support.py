"""Processes and patience, for the tests on the real server."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

import trio

ROOT = Path(__file__).parents[2]
#: Only a failing test waits this long.
PATIENCE = 180


async def eventually(check):
    """The first true result of an async function."""
    with trio.fail_after(PATIENCE):
        while not (result := await check()):  # noqa: ASYNC110
            await trio.sleep(0.2)
    return result


@asynccontextmanager
async def running(*command, kubeconfig, cwd=None, env=None, **options):
    """A process that is killed when the block ends."""
    env = {**os.environ, **(env or {})}
    env |= {"KUBECONFIG": str(kubeconfig), "PYTHONDONTWRITEBYTECODE": "1"}
    process = await trio.lowlevel.open_process(list(map(str, command)), env=env, cwd=cwd, **options)
    try:
        yield process
    finally:
        process.kill()
        with trio.CancelScope(shield=True):
            await process.wait()
