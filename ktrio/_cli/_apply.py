"""`ktrio apply`."""

import argparse
from functools import partial

from ktrio._cli._arguments import Parser, open_client
from ktrio._cli._board import open_board
from ktrio._cli._sets import (
    add_file_arguments,
    add_set_arguments,
    add_takeover_arguments,
    add_timeout_argument,
    read_manifests,
)
from ktrio._deploy import deploy

#: Of each object's diff. A new CRD has thousands.
_MAX_LINES = 20


def add_arguments(parser: Parser) -> None:
    add_file_arguments(parser)
    add_set_arguments(parser)
    add_takeover_arguments(parser)
    add_timeout_argument(parser)
    parser.add_argument("--dry-run", action="store_true", help="check, and change nothing")
    parser.add_argument(
        "--wait",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="prune only once all is ready, which is the default; or at once",
    )


async def run(options: argparse.Namespace) -> int:
    manifests = read_manifests(options)
    async with open_board() as board, open_client(options) as client:
        changes = await deploy(
            client,
            manifests,
            name=options.set,
            namespace=options.namespace or None,
            wait=options.wait,
            timeout=options.timeout,
            dry_run=options.dry_run,
            adopt=options.adopt,
            prune_data=options.prune_data,
            force=options.force_conflicts,
            on_change=partial(board.change, max_lines=_MAX_LINES),
            on_progress=board.progress,
        )
        board.summary(changes, dry_run=options.dry_run)
    return board.stopper.status
