"""Rewrite the built-in models from a schema file, or from the server that a kubeconfig names."""

import argparse
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import trio

from ktrio._client import connect
from ktrio._codegen._builtin import FOLDERS, generate_builtin
from ktrio._codegen._release import Release, read_file, read_server
from ktrio._core import KtrioError

_PACKAGE = Path(__file__).parents[1]


async def _ask_server(kubeconfig: str) -> Release:
    async with connect(kubeconfig) as client:

        async def get(url: str) -> Any:
            path, _, query = url.partition("?")
            return (await client.raw("GET", path, params=dict(parse_qsl(query)))).json()

        return await read_server(get)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ktrio._codegen", description=__doc__)
    origin = parser.add_mutually_exclusive_group(required=True)
    origin.add_argument("--kubeconfig", help="of a server with no custom resources")
    origin.add_argument("--schema", type=Path, help="a swagger.json, or a JSON Schema made of one")
    parser.add_argument("--release", help="of Kubernetes that the schema is from, such as 1.37")
    parser.add_argument(
        "--output", type=Path, help="a folder for the files, in place of ktrio's own"
    )
    options = parser.parse_args()
    if (options.schema is None) != (options.release is None):
        parser.error("--schema and --release go together")
    try:
        if options.schema:
            release = read_file(options.schema, options.release)
        else:
            release = trio.run(_ask_server, options.kubeconfig)
        files = generate_builtin(release)
        for name, source in files.items():
            folder = options.output or _PACKAGE / FOLDERS.get(name, "models")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(source, encoding="utf-8", newline="\n")
    except (KtrioError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {len(files)} files to {options.output or _PACKAGE}")


if __name__ == "__main__":
    main()
