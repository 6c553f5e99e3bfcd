"""`ktrio delete`."""

import argparse
from functools import partial

from ktrio._cli._arguments import Parser, open_client
from ktrio._cli._board import open_board
from ktrio._cli._sets import add_set_arguments, add_timeout_argument
from ktrio._deploy import undeploy


def add_arguments(parser: Parser) -> None:
    add_set_arguments(parser)
    add_timeout_argument(parser)
    parser.add_argument("--dry-run", action="store_true", help="only list what would be deleted")
    parser.add_argument("--ignore-not-found", action="store_true", help="no such set is no error")


async def run(options: argparse.Namespace) -> int:
    async with open_board() as board, open_client(options) as client:
        namespace = options.namespace or client.namespace
        changes = await undeploy(
            client,
            options.set,
            namespace=namespace,
            timeout=options.timeout,
            dry_run=options.dry_run,
            prune_data=options.prune_data,
            on_change=partial(board.change, max_lines=0),
            on_progress=board.progress,
        )
        if changes:
            board.summary(changes, dry_run=options.dry_run)
        elif not options.ignore_not_found:
            raise ValueError(f"no object of a set {options.set} was found from {namespace}")
    return board.stopper.status
