"""`ktrio watch`."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from ktrio._cli._arguments import Parser, UsageError, open_client, split_all
from ktrio._cli._formats import Diff, Format, as_json, as_names, as_yaml
from ktrio._cli._narrator import Narrator
from ktrio._cli._printer import Printer
from ktrio._cli._resume_file import open_resume_file
from ktrio._cli._rows import Layout
from ktrio._cli._stopping import open_stopper
from ktrio._cli._table import ServerTable
from ktrio._cli._targets import Target, find_targets, parse_namespaces, parse_objects

_TABLES = ("table", "wide")
_OUTPUTS = (*_TABLES, "name", "json", "yaml", "diff", "jsonpath=TEMPLATE", "custom-columns=SPEC")


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("resource", metavar="RESOURCE", help="as in kubectl: pods, pods,svc, all, deploy/web")
    add("names", metavar="NAME", nargs="*", default=[], help="only the objects of these names")
    add("-o", "--output", metavar="FORMAT", type=_output, default="table", help=", ".join(_OUTPUTS))
    add("-L", "--label-columns", metavar="LABEL", action="append", default=[], help="a column each")
    add("--show-labels", action="store_true", help="a last column with the labels")
    add("--no-headers", action="store_true", help="columns without their headings")
    add(
        "--output-watch-events",
        action="store_true",
        help="the event's type in jsonpath and custom-columns too",
    )
    add("--show-secrets", action="store_true", help="with -o diff: the values of Secrets")
    add("-w", "--watch", action="store_true", help="accepted, as by kubectl get; it always watches")
    add("--watch-only", action="store_true", help="only changes, without what exists at the start")
    add("--timestamps", action="store_true", help="when each event arrived, in UTC")
    add("--resume-file", metavar="FILE", type=Path, help="go on where the last run stopped")
    add("--live", action="store_true", help="a screen that scrolls and sorts (extra: live)")
    add("-v", "--verbose", action="store_true", help="tell of routine reconnects too")
    parser.add_selection_arguments()


def _output(text: str) -> tuple[str, str]:
    """The format's name, and what follows its `=`."""
    name, _, argument = text.partition("=")
    if not (any(o.startswith(f"{name}=") for o in _OUTPUTS) if argument else text in _OUTPUTS):
        raise argparse.ArgumentTypeError(
            f"invalid choice: {text!r} (choose from {', '.join(_OUTPUTS)})"
        )
    return name, argument


def _check(options: argparse.Namespace) -> None:
    """Before anything is read or sent."""
    parse_objects([options.resource, *options.names])
    parse_namespaces(options)
    output, _ = options.output
    for flag, given in (
        ("--live", options.live),
        ("--show-labels", options.show_labels),
        ("-L", options.label_columns),
    ):
        if given and output not in _TABLES:
            raise UsageError(f"{flag} cannot be combined with -o {output}")
    for name in ("resume_file", "watch_only", "timestamps", "no_headers"):
        if options.live and getattr(options, name):
            raise UsageError(f"--live cannot be combined with --{name.replace('_', '-')}")


async def run(options: argparse.Namespace) -> int:
    _check(options)
    label_columns = split_all(options.label_columns, "label")
    fields = _chosen_fields(options)
    if options.live:
        from ktrio._cli._live import show_live  # it says so if the extra is missing

        if not sys.stdout.isatty():
            raise ValueError("--live needs a terminal")
    async with AsyncExitStack() as stack:
        file = options.resume_file and stack.enter_context(open_resume_file(options.resume_file))
        stopper = await stack.enter_async_context(open_stopper())
        client = await stack.enter_async_context(open_client(options))
        targets = await find_targets(client, options)
        layout = Layout.of(
            targets,
            labels=options.show_labels,
            wide=options.output[0] == "wide",
            label_columns=label_columns,
        )
        if options.live:
            return await show_live(targets, layout)
        await Printer(
            targets,
            fields or _format(options, targets, layout),
            stopper,
            Narrator(targets, verbose=options.verbose),
            file=file,
            watch_only=options.watch_only,
            timestamps=options.timestamps,
        ).run()
    return stopper.status


def _chosen_fields(options: argparse.Namespace) -> Format | None:
    output, argument = options.output
    if not argument:
        return None
    from ktrio._cli._fields import CustomColumns, JsonPath  # only these need its library

    events = options.output_watch_events
    if output == "jsonpath":
        return JsonPath(argument, events=events)
    return CustomColumns(argument, headers=not options.no_headers, events=events)


def _format(options: argparse.Namespace, targets: Sequence[Target], layout: Layout) -> Format:
    output, _ = options.output
    if output in _TABLES:
        return ServerTable(targets, layout, headers=not options.no_headers)
    if output == "diff":
        return Diff(layout, show_secrets=options.show_secrets)
    if output == "name":
        return as_names
    encode = as_json if output == "json" else as_yaml
    return lambda batch: (encode(event, time) for _, event, time in batch)
