"""What the commands' arguments have in common."""

import argparse
from contextlib import AbstractAsyncContextManager
from typing import NoReturn

import attrs

from ktrio._cli._console import tell
from ktrio._client import Client, connect
from ktrio._config import Impersonation, load_config


class UsageError(ValueError):
    """Arguments that cannot go together. The command exits with 2."""


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        super().__init__(
            prog=prog,
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or each new flag could break a script
        )

    def error(self, message: str) -> NoReturn:
        tell(f"error: {message} (see {self.prog} --help)")
        raise SystemExit(2)

    def add_connection_arguments(self) -> None:
        self.add_argument("--kubeconfig", metavar="FILE", help="default: as kubectl finds it")
        self.add_argument("--context", metavar="NAME", help="default: the current context")

    def add_selection_arguments(self) -> None:
        """Which objects, on which cluster, and as whom. `open_client` reads the last two."""
        add = self.add_argument
        add("-n", "--namespace", help="one, or several as a,b; default: the context's")
        add("-A", "--all-namespaces", action="store_true", help="every namespace")
        add("-l", "--selector", action="append", default=[], help="labels: app=web,tier in (a,b)")
        add("--field-selector", action="append", default=[], help="fields: spec.nodeName=n1")
        self.add_connection_arguments()
        add("--as", dest="user", help="act as this user")
        add(
            "--as-group",
            dest="groups",
            metavar="GROUP",
            action="append",
            default=[],
            help="with --as: and as a member of this group",
        )


def open_client(options: argparse.Namespace) -> AbstractAsyncContextManager[Client]:
    if options.groups and not options.user:
        raise UsageError("--as-group needs --as")
    config = load_config(options.kubeconfig or None, context=options.context or None)
    if options.user:
        impersonation = Impersonation(user=options.user, groups=options.groups)
        config = attrs.evolve(config, impersonate=impersonation)
    return connect(config)


def split_commas(text: str, what: str) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    if not all(parts):
        raise UsageError(f"{text!r} holds an empty {what}")
    return list(dict.fromkeys(parts))
