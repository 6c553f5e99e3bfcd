"""The arguments that `apply`, `diff`, `delete` and `wait` share."""

import argparse
import math
import sys
from contextlib import suppress

from ktrio._cli._arguments import Parser
from ktrio._deploy import Manifest, load_manifests
from ktrio._model import parse_duration


def add_file_arguments(parser: Parser, *, required: bool = True) -> None:
    parser.add_argument(
        "-f",
        "--filename",
        metavar="PATH",
        action="append",
        default=[],
        required=required,
        help="a file, a folder, or - for standard input; can be repeated",
    )
    parser.add_argument("-R", "--recursive", action="store_true", help="subfolders too")


def add_set_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--set", metavar="NAME", required=True, help="the name of the set")
    add("-n", "--namespace", help="the set's, and its objects' default; default: the context's")
    add("--prune-data", action="store_true", help="also delete Namespaces, CRDs, volumes, claims")
    parser.add_connection_arguments()
    parser.add_impersonation_arguments()


def add_takeover_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("--adopt", action="store_true", help="take in objects that exist outside the set")
    add("--force-conflicts", action="store_true", help="take over fields that others have set")


def add_timeout_argument(parser: Parser) -> None:
    parser.add_argument(
        "--timeout",
        metavar="DURATION",
        type=_seconds,
        default=300.0,
        help="how long to wait: 90s, 10m; default: 5m",
    )


def _seconds(text: str) -> float:
    with suppress(ValueError, OverflowError):
        is_bare = text[-1:].isdigit()
        seconds = float(text) if is_bare else parse_duration(text).total_seconds()
        if 0 < seconds < math.inf:
            return seconds
    raise argparse.ArgumentTypeError(f"{text!r} is not a duration above 0, such as 90s or 10m")


def read_manifests(options: argparse.Namespace) -> list[Manifest]:
    """Each input must hold something: a renderer that failed must not get its objects pruned."""
    manifests = []
    for path in dict.fromkeys(options.filename):
        if path == "-":
            found = load_manifests(text=sys.stdin.buffer.read())
        else:
            found = load_manifests(path, recursive=options.recursive) if path else []
        if not found:
            raise ValueError(f"-f {path or repr(path)} gives no object")
        manifests += found
    return manifests
