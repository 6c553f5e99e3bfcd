"""The `ktrio` command."""

import argparse
import importlib
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

import trio

from ktrio._cli._arguments import Parser, UsageError
from ktrio._cli._console import CLOSED_PIPE, discard_output, reopen_output, tell
from ktrio._core import KtrioError, WaitFailed, __version__, first_error

#: A command is the module `_NAME` here, with `add_arguments(parser)` and an async `run(options)`.
_COMMANDS = {
    "watch": "print every change to a resource, through any break",
    "logs": "print or follow the logs of pods, through any break",
    "apply": "deploy a set of manifests: check, apply, wait until ready, then prune",
    "diff": "show what apply would change and prune",
    "delete": "delete a set that apply has deployed",
    "wait": "wait until objects are ready, are gone, or have a condition",
    "demo": "follow logs and a watch on a local cluster that is cut off and killed",
    "codegen": "write typed classes for custom resources",
    "crd": "print the CustomResourceDefinitions of your classes",
}


def _parse(argv: Sequence[str]) -> tuple[ModuleType, Parser, argparse.Namespace]:
    # Not argparse's subparsers: they take neither `pods -n shop web` nor `-n shop logs`.
    # Only a command's own flags tell whether a word is its name or a value, as in `-n logs watch`.
    for index, name in enumerate(argv):
        if name in _COMMANDS:
            command = importlib.import_module(f"ktrio._cli._{name}")
            parser = Parser(f"ktrio {name}", _COMMANDS[name][0].upper() + _COMMANDS[name][1:])
            command.add_arguments(parser)
            if parser.find_word(argv) == index and "--version" not in argv[:index]:
                rest = [*argv[:index], *argv[index + 1 :]]
                return command, parser, parser.parse_like_kubectl(rest)

    listing = "".join(f"\n  {name:9}{summary}" for name, summary in _COMMANDS.items())
    top = Parser("ktrio", f"commands:{listing}")
    top.add_argument("--version", action="version", version=f"ktrio {__version__}")
    top.add_argument("command", metavar="COMMAND", nargs="?", help="one of those above")
    top.parse_known_args(argv or ["--help"])  # it exits for --help and --version
    if (word := top.find_word(argv)) is None:
        top.error(f"give a command: {', '.join(_COMMANDS)}")
    top.error(f"invalid choice: {argv[word]!r} (choose from {', '.join(_COMMANDS)})")


def main(argv: Sequence[str] | None = None) -> int:
    command, parser, options = _parse(sys.argv[1:] if argv is None else argv)
    reopen_output()
    logging.getLogger("ktrio").addHandler(logging.NullHandler())  # we print the notices ourselves
    warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
    try:
        with first_error():
            if getattr(options, "live", False):
                from ktrio._cli._guest import run_as_guest

                return run_as_guest(command.run, options)
            status: int = trio.run(command.run, options)
    except UsageError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        discard_output()
        return CLOSED_PIPE
    except (KtrioError, ValueError, OSError, RecursionError) as error:
        _tell_error(error)
        return getattr(command, "ERROR_STATUS", 1)
    return status


def _tell_error(error: Exception) -> None:
    # A failed wait has a line for each object. Any other line break is a library's.
    lines = str(error).splitlines() if isinstance(error, WaitFailed) else [str(error)]
    tell("error: " + " ".join(lines[0].split()))
    for line in [*lines[1:], *getattr(error, "__notes__", ())]:
        tell(line)
