"""`ktrio logs`."""

import argparse
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from ktrio._cli._arguments import Parser, UsageError, open_client, split_all
from ktrio._cli._console import tell
from ktrio._cli._log_lines import MAX_LINE_SIZE, TextFormat, as_json
from ktrio._cli._log_narrator import LogNarrator
from ktrio._cli._stopping import open_stopper
from ktrio._cli._targets import filtered, parse_namespaces, parse_objects
from ktrio._client import Client, Collection
from ktrio._core import label_terms
from ktrio._model import parse_duration
from ktrio._streams import job_logs, logs, logs_in_blocks
from ktrio.models import Resource, to_dict
from ktrio.models.core_v1 import Pod

_OPEN_FILES = 10240  # the most that macOS grants
_BUFFERED_BLOCKS = 4  # each is up to one read from a socket


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("what", metavar="POD", nargs="?", help="a pod, or what selects pods: deploy/web, job/db")
    add("inline", metavar="CONTAINER", nargs="?", help="the same as -c")
    add("-f", "--follow", action="store_true", help="go on, also with pods that come later")
    add("-c", "--container", action="append", default=[], help="only this one; can be repeated")
    add(
        "--all-containers",
        action=argparse.BooleanOptionalAction,
        help="every container, which is the default; or the one that kubectl would choose",
    )
    add("-p", "--previous", action="store_true", help="the run before the current one")
    add("--since", metavar="DURATION", type=_duration, help="only newer lines: 30s, 5m, 1h30m")
    add("--since-time", metavar="TIME", type=_time, help="only lines from 2030-01-31T09:00:00Z on")
    add("--tail", metavar="N", type=partial(_count, -1), help="only each container's last N lines")
    add("--timestamps", action="store_true", help="when each line was written, in UTC")
    add(
        "--prefix",
        action=argparse.BooleanOptionalAction,
        help="the pod and container before each line; default: unless there is just one",
    )
    add("-o", "--output", choices=["text", "json"], default="text", help="default: text")
    add(
        "--max-log-requests",
        metavar="N",
        type=partial(_count, 1),
        help="the containers to read at once, in turns; default: all",
    )
    parser.add_selection_arguments()


def _duration(text: str) -> timedelta:
    try:
        if (duration := parse_duration(text)) > timedelta(0):
            return duration
    except (ValueError, OverflowError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 30s, 5m or 48h")


def _time(text: str) -> datetime:
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text)).tzinfo:
            return time
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a time with a zone, such as 2030-01-31T09:00:00Z"
    )


def _count(least: int, text: str) -> int:
    if not text.removeprefix("-").isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def _check(options: argparse.Namespace) -> None:
    """Before anything is read or sent."""
    if not (options.what or options.selector or options.field_selector or options.all_namespaces):
        raise UsageError("give a pod, or deploy/NAME, or choose pods with -l")
    if options.what and "/" in options.what:
        parse_objects([options.what])
    if options.what and (options.selector or options.field_selector):
        raise UsageError("give a name or a selector, not both")
    if options.what and (options.all_namespaces or len(parse_namespaces(options)) > 1):
        raise UsageError("a name needs one namespace; to read from several, choose pods with -l")
    if options.inline and options.container:
        raise UsageError("only one of -c or an inline CONTAINER is allowed")
    if _containers(options) and options.all_containers:
        raise UsageError("--all-containers cannot be combined with a container's name")
    if options.since and options.since_time:
        raise UsageError("--since cannot be combined with --since-time")
    if options.follow and options.previous:
        raise UsageError("--previous cannot be combined with --follow")
    if options.output == "json" and options.prefix:
        raise UsageError("--prefix cannot be combined with -o json")


def _containers(options: argparse.Namespace) -> list[str]:
    return split_all([options.inline or "", *options.container], "container")


class _Chosen(NamedTuple):
    pods: Collection[Pod]
    #: The pod that was named, or the object whose selector is on `pods`.
    named: Resource | None = None

    @property
    def pod(self) -> Pod | None:
        return self.named if isinstance(self.named, Pod) else None

    @property
    def job(self) -> Resource | None:
        named = self.named
        return named if named and (named.api_version, named.kind) == ("batch/v1", "Job") else None


async def run(options: argparse.Namespace) -> int:
    _check(options)
    _allow_many_connections()
    async with open_stopper() as stopper, open_client(options) as client:
        chosen = await _choose(client, options)
        prefix = options.prefix
        if prefix is None and options.output == "text":
            prefix = not await _is_one_container(chosen, options)
        several = options.all_namespaces or len(parse_namespaces(options)) > 1
        as_text = TextFormat(prefix=prefix, namespace=several, timestamps=options.timestamps)
        encode = as_json if options.output == "json" else as_text
        narrator = LogNarrator(
            follow=options.follow, comings_and_goings=options.follow and chosen.pod is None
        )
        if options.follow:
            stopper.nursery.start_soon(narrator.tell_if_nothing_starts)
        if options.follow and chosen.job:
            read = partial(job_logs, chosen.pods, client.resource("jobs.batch"), chosen.job)
        else:
            read = partial(logs, chosen.pods, chosen.pod, follow=options.follow)
        lines = read(
            container=_containers(options) or None,
            all_containers=not _containers(options) and options.all_containers is not False,
            previous=options.previous,
            since=options.since or options.since_time,
            tail=None if options.tail == -1 else options.tail,  # as in kubectl
            max_streams=options.max_log_requests,
            max_line_size=MAX_LINE_SIZE,
            max_buffer_size=_BUFFERED_BLOCKS,
            on_notice=narrator.on_notice,
        )
        async for block in logs_in_blocks(lines):
            await stopper.send_lines(encode(block))
        if not narrator.started:
            tell(f"error: {narrator.why_nothing_started() or _no_pods(client, options)}")
            return 1
    return stopper.status


def _allow_many_connections() -> None:
    """Each followed log has one, and a shell's soft limit can be as low as 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < (wanted := _OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES)):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _choose(client: Client, options: argparse.Namespace) -> _Chosen:
    namespaces = parse_namespaces(options) or [client.namespace]
    pods = filtered(client.resource(Pod), options)
    pods = pods.all_namespaces() if options.all_namespaces else pods.in_namespaces(*namespaces)
    if not options.what:
        return _Chosen(pods)
    kind, _, name = options.what.rpartition("/")
    if kind:
        owners = client.resource(kind).in_namespace(namespaces[0])
        if await owners.resolve() != await pods.resolve():
            owner = await owners.get(name)
            return _Chosen(pods.with_selector(_selector(options.what, to_dict(owner))), owner)
    return _Chosen(pods, await pods.get(name))


def _selector(what: str, owner: dict[str, Any]) -> dict[str, Any]:
    spec = owner.get("spec")
    selector = spec.get("selector") if isinstance(spec, dict) else None
    if not isinstance(selector, dict) or not label_terms(selector):  # that would be every pod
        raise ValueError(f"{what} has no spec.selector that names its pods; choose them with -l")
    return selector


async def _is_one_container(chosen: _Chosen, options: argparse.Namespace) -> bool:
    """Never for a selector, whose user cannot know which pod a line is from."""
    if chosen.pod:
        specs = [to_dict(chosen.pod)["spec"]]
    elif chosen.named and not options.follow:
        specs = [to_dict(pod)["spec"] for pod in await chosen.pods.list()]
    elif chosen.job:  # its attempts come one after another
        spec = to_dict(chosen.job)["spec"]
        alone = max(spec.get("parallelism", 1), spec.get("completions", 1)) <= 1
        specs = [spec["template"]["spec"]] if alone else []
    else:
        return False
    if len(specs) != 1:
        return False
    if names := _containers(options):
        return len(names) == 1
    kinds = "containers", "initContainers", "ephemeralContainers"
    return options.all_containers is False or sum(len(specs[0].get(k, ())) for k in kinds) == 1


def _no_pods(client: Client, options: argparse.Namespace) -> str:
    found = "no pods found" + (f" for {options.what}" if options.what else "")
    if options.all_namespaces:
        return found
    return f"{found} in {','.join(parse_namespaces(options) or [client.namespace])} namespace"
