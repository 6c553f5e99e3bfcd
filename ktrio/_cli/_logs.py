"""`ktrio logs`."""

import argparse
import math
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import trio

from ktrio import notices
from ktrio._cli._arguments import Parser, UsageError, open_client
from ktrio._cli._console import tell
from ktrio._cli._log_lines import MAX_LINE_SIZE, LineWriter, as_json
from ktrio._cli._stopping import open_stopper
from ktrio._cli._targets import filtered, parse_namespaces, parse_objects
from ktrio._client import Client, Collection
from ktrio._core import KtrioError, TransportError, label_terms
from ktrio._model import parse_duration
from ktrio._streams import logs
from ktrio.models import to_dict
from ktrio.models.core_v1 import Pod

_QUIET_SECONDS = 3.0


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("what", metavar="POD", nargs="?", help="a pod, or what selects pods: deploy/web, job/db")
    add("-f", "--follow", action="store_true", help="go on, also with pods that come later")
    add("-c", "--container", help="default: every container")
    add("-p", "--previous", action="store_true", help="the run before the current one")
    add("--since", metavar="DURATION", type=_duration, help="only newer lines: 30s, 5m, 1h30m")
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
        default=100,
        help="the containers to read at once; default: 100",
    )
    parser.add_selection_arguments()


def _duration(text: str) -> timedelta:
    try:
        if (duration := parse_duration(text)) > timedelta(0):
            return duration
    except (ValueError, OverflowError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 30s, 5m or 48h")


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
    if options.follow and options.previous:
        raise UsageError("--previous cannot be combined with --follow")
    if options.output == "json" and options.prefix:
        raise UsageError("--prefix cannot be combined with -o json")


async def run(options: argparse.Namespace) -> int:
    _check(options)
    async with open_stopper() as stopper, open_client(options) as client:
        pods, name = await _find_pods(client, options)
        prefix = options.prefix
        if prefix is None and options.output == "text":
            prefix = name is None or not (options.container or await _has_one_container(pods, name))
        several = options.all_namespaces or len(parse_namespaces(options)) > 1
        writer = LineWriter(
            stopper, prefix=prefix, namespace=several, timestamps=options.timestamps
        )
        narrator = _Narrator(comings_and_goings=options.follow and name is None)
        if options.follow:
            stopper.nursery.start_soon(narrator.tell_if_nothing_starts, pods, name)
        async for line in logs(
            pods,
            name,
            container=options.container or None,
            all_containers=not options.container,
            follow=options.follow,
            previous=options.previous,
            since=options.since,
            tail=None if options.tail == -1 else options.tail,  # as in kubectl
            max_streams=options.max_log_requests,
            max_line_size=MAX_LINE_SIZE,
            on_notice=narrator.on_notice,
        ):
            if options.output == "json":
                stopper.print(as_json(line))
            else:
                writer.write(line)
        if not narrator.started:
            tell(f"no container that matches has a {'previous run' if options.previous else 'log'}")
    return stopper.status


async def _find_pods(
    client: Client, options: argparse.Namespace
) -> tuple[Collection[Pod], str | None]:
    """The pods to choose from, and the name if one pod is meant."""
    namespaces = parse_namespaces(options) or [client.namespace]
    pods = filtered(client.resource(Pod), options)
    pods = pods.all_namespaces() if options.all_namespaces else pods.in_namespaces(*namespaces)
    if not options.what:
        return pods, None
    kind, _, name = options.what.rpartition("/")
    if kind:
        owners = client.resource(kind).in_namespace(namespaces[0])
        if await owners.resolve() != await pods.resolve():
            selector = _selector(options.what, to_dict(await owners.get(name)))
            return pods.with_selector(selector), None
    return pods, name


def _selector(what: str, owner: dict[str, Any]) -> dict[str, Any]:
    spec = owner.get("spec")
    selector = spec.get("selector") if isinstance(spec, dict) else None
    if not isinstance(selector, dict) or not label_terms(selector):  # that would be every pod
        raise ValueError(f"{what} has no spec.selector that names its pods; choose them with -l")
    return selector


def _has_not_started(pod: Pod) -> bool:
    """A Pending pod may be running its init containers, which have logs."""
    statuses = pod.status.init_container_statuses
    is_idle = all(s.state and s.state.waiting and not s.restart_count for s in statuses)
    return pod.status.phase == "Pending" and is_idle


async def _has_one_container(pods: Collection[Pod], name: str) -> bool:
    spec = (await pods.get(name)).spec
    return len([*spec.containers, *spec.init_containers, *spec.ephemeral_containers]) == 1


class _Narrator:
    """Tells on standard error of gaps, of trouble, and of containers that come and go."""

    def __init__(self, *, comings_and_goings: bool) -> None:
        self._comings_and_goings = comings_and_goings
        self._silent_until = -math.inf
        self.started = False

    def on_notice(self, notice: notices.Notice) -> None:
        self.started |= isinstance(notice, notices.LogStarted)
        if isinstance(notice, notices.LogStarted | notices.LogEnded):
            if self._comings_and_goings:
                tell(str(notice))
        elif isinstance(notice, notices.LogRetrying | notices.Retrying):
            # When the server is out of reach, every log fails alike.
            if not isinstance(notice.error, TransportError):
                tell(str(notice))
            elif trio.current_time() >= self._silent_until:
                self._silent_until = trio.current_time() + _QUIET_SECONDS
                tell(str(notice))
        elif isinstance(notice, notices.LogNotice):
            tell(str(notice))

    async def tell_if_nothing_starts(self, pods: Collection[Pod], name: str | None) -> None:
        await trio.sleep(_QUIET_SECONDS)
        if name is not None:
            with suppress(KtrioError):  # the log meets the same trouble, and tells of it
                if _has_not_started(await pods.get(name)):
                    tell(f"the pod {name} has not started; waiting")
        elif not self.started:
            tell("no container to follow yet; waiting")
