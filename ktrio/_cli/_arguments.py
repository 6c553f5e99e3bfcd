"""What the commands' arguments have in common."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NoReturn

import attrs

from ktrio._cli._console import tell
from ktrio._client import Client, connect
from ktrio._config import Impersonation, load_config


class UsageError(ValueError):
    """Arguments that cannot go together. The command exits with 2."""


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        #: The flags that take no value.
        self._switches: set[str] = set()
        super().__init__(
            prog=prog,
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or each new flag could break a script
        )

    def add_argument(self, *args: Any, **kwargs: Any) -> argparse.Action:
        action = super().add_argument(*args, **kwargs)
        if action.nargs == 0:
            self._switches.update(action.option_strings)
        return action

    def find_word(self, arguments: Sequence[str]) -> int | None:
        """The index of the first argument that is neither a flag nor a flag's value."""
        is_value = False
        for index, argument in enumerate(arguments):
            if not (is_value or argument.startswith("-")):
                return index
            is_value = not is_value and self._awaits_value(argument)
        return None

    def _awaits_value(self, flag: str) -> bool:
        if flag.startswith("--"):
            return "=" not in flag and flag not in self._switches
        # In `-fn shop` and `-fnshop`, the first letter that is no switch takes the value.
        takers = [at for at in range(1, len(flag)) if f"-{flag[at]}" not in self._switches]
        return takers == [len(flag) - 1]

    def parse_like_kubectl(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Flags may stand anywhere, and a switch may be written `--follow=true`."""
        return self.parse_intermixed_args(list(self._plain_switches(arguments)))

    def _plain_switches(self, arguments: Sequence[str]) -> Iterator[str]:
        for argument in arguments:
            flag, _, value = argument.partition("=")
            if flag not in self._switches or value.lower() not in ("true", "false"):
                yield argument
            elif value.lower() == "true":
                yield flag
            elif (opposite := f"--no-{flag[2:]}") in self._switches:
                yield opposite

    def error(self, message: str) -> NoReturn:
        tell(f"error: {message} (see {self.prog} --help)")
        raise SystemExit(2)

    def add_connection_arguments(self) -> None:
        self.add_argument("--kubeconfig", metavar="FILE", help="default: as kubectl finds it")
        self.add_argument("--context", metavar="NAME", help="default: the current context")

    def add_selection_arguments(self) -> None:
        """Which objects, on which cluster, and as whom. `open_client` reads the last two."""
        add = self.add_argument
        add(
            "-n",
            "--namespace",
            action="append",
            default=[],
            help="one or more, as a,b or repeated; default: the context's",
        )
        add("-A", "--all-namespaces", action="store_true", help="every namespace")
        add("-l", "--selector", action="append", default=[], help="labels: app=web,tier in (a,b)")
        add("--field-selector", action="append", default=[], help="fields: spec.nodeName=n1")
        self.add_connection_arguments()
        self.add_impersonation_arguments()

    def add_impersonation_arguments(self) -> None:
        add = self.add_argument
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


def split_all(values: Iterable[str], what: str) -> list[str]:
    """Those of a flag that can be repeated. An empty value counts as none, as for kubectl."""
    joined = ",".join(filter(None, values))
    return split_commas(joined, what) if joined else []


def split_commas(text: str, what: str) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    if not all(parts):
        raise UsageError(f"{text!r} holds an empty {what}")
    return list(dict.fromkeys(parts))
