"""`ktrio diff`."""

import argparse

from ktrio._cli._arguments import Parser, open_client
from ktrio._cli._board import open_board
from ktrio._cli._sets import (
    add_file_arguments,
    add_set_arguments,
    add_takeover_arguments,
    read_manifests,
)
from ktrio._deploy import deploy

#: As for kubectl, since 1 says that there are differences.
ERROR_STATUS = 2


def add_arguments(parser: Parser) -> None:
    add_file_arguments(parser)
    add_set_arguments(parser)
    add_takeover_arguments(parser)


async def run(options: argparse.Namespace) -> int:
    manifests, differs = read_manifests(options), False
    async with open_board() as board, open_client(options) as client:
        changes = await deploy(
            client,
            manifests,
            name=options.set,
            namespace=options.namespace or None,
            dry_run=True,
            adopt=options.adopt,
            prune_data=options.prune_data,
            force=options.force_conflicts,
        )
        differs = any(change.action not in ("unchanged", "keep") for change in changes)
        for change in changes:
            if change.action != "unchanged" or change.note:
                board.change(change)
    return board.stopper.status or int(differs)
