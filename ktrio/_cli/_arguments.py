"""What the commands' arguments have in common."""

import argparse
from typing import NoReturn

from ktrio._cli._console import tell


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
