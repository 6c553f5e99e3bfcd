"""Stream a command's output from the pod `web` into a file that is whole or absent."""

# run by tests/streams/test_manual.py
import trio

import ktrio
from ktrio.models.core_v1 import Pod

COMMAND = ["seq", "100000"]  # in real life, pg_dump


async def save(stream: trio.abc.ReceiveStream, path: trio.Path) -> None:
    async with await path.open("wb") as file:
        async for data in stream:
            await file.write(data)


async def main() -> None:
    partial, errors = trio.Path("dump.partial"), trio.Path("dump.errors")
    async with (
        ktrio.connect() as client,
        ktrio.open_exec(client.resource(Pod), "web", COMMAND) as process,
    ):
        async with trio.open_nursery() as nursery:  # both at once, or one could hold up the other
            nursery.start_soon(save, process.stdout, partial)
            nursery.start_soon(save, process.stderr, errors)
        code = await process.wait()
    if code != 0:
        raise SystemExit(f"{COMMAND[0]} exited with code {code}; see {errors}")
    await partial.replace("dump.txt")
    print("saved dump.txt")


if __name__ == "__main__":
    trio.run(main)
