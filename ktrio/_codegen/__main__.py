"""Rewrite the built-in models from the server that the kubeconfig names."""

import argparse
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import trio

from ktrio._client import connect
from ktrio._codegen._builtin import FOLDERS, generate_builtin
from ktrio._core import KtrioError

_PACKAGE = Path(__file__).parents[1]


async def _generate(kubeconfig: str | None) -> dict[str, str]:
    async with connect(kubeconfig) as client:

        async def get(url: str) -> Any:
            path, _, query = url.partition("?")
            return (await client.raw("GET", path, params=dict(parse_qsl(query)))).json()

        return await generate_builtin(get)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ktrio._codegen", description=__doc__)
    parser.add_argument("--kubeconfig", help="of a server with no custom resources")
    parser.add_argument(
        "--output", type=Path, help="a folder for the files, in place of ktrio's own"
    )
    options = parser.parse_args()
    try:
        files = trio.run(_generate, options.kubeconfig)
        for name, source in files.items():
            folder = options.output or _PACKAGE / FOLDERS.get(name, "models")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(source, encoding="utf-8", newline="\n")
    except (KtrioError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {len(files)} files to {options.output or _PACKAGE}")


if __name__ == "__main__":
    main()
