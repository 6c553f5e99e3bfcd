"""`ktrio wait`."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import trio

from ktrio import conditions
from ktrio._cache import Deleted, HasCondition, Ready, State, Verdict, wait_for
from ktrio._cli._arguments import Parser, UsageError, open_client
from ktrio._cli._board import Board, open_board
from ktrio._cli._sets import add_file_arguments, add_timeout_argument, read_manifests
from ktrio._cli._targets import find_targets, parse_namespaces
from ktrio._client import Client, Collection, Source, selectors_of
from ktrio._core import ObjectKey, WaitFailed, key_of, open_hidden_nursery
from ktrio._deploy import Manifest, Progress, read_entries
from ktrio.models import Resource, builtin_model


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("resource", metavar="RESOURCE", nargs="?", help="deploy, or deploy/web")
    add("names", metavar="NAME", nargs="*", help="names, or more of RESOURCE/NAME")
    add(
        "--for",
        dest="goal",
        metavar="GOAL",
        type=_goal,
        default="ready",
        help="ready, which is the default; create; delete; or condition=TYPE[=STATUS]",
    )
    add("--all", action="store_true", help="every object of the resource")
    add_file_arguments(parser, required=False)
    add_timeout_argument(parser)
    parser.add_selection_arguments()


def _goal(text: str) -> str | HasCondition:
    match text.split("="):
        case [word] if word.lower() in ("ready", "create", "delete"):
            return word.lower()
        case ["condition", type, *status] if type and len(status) < 2 and all(status):
            return HasCondition(type, status[0] if status else "True")
    raise argparse.ArgumentTypeError(f"{text!r} is not ready, create, delete or condition=TYPE")


class _Subject(NamedTuple):
    collection: Collection[Any]
    api_version: str
    kind: str
    key: ObjectKey
    #: If it was found by a list.
    obj: Resource | None = None


@attrs.frozen(kw_only=True)
class _Overheard(Ready):
    """Another condition on the status, whose verdicts are passed on."""

    condition: Ready | HasCondition
    hear: Callable[[str], object]

    def judge(self, obj: Resource) -> Verdict:
        verdict = self.condition.judge(obj)
        if verdict.state is State.IN_PROGRESS:
            self.hear(verdict.reason)
        return verdict


async def run(options: argparse.Namespace) -> int:
    if bool(options.resource) == bool(options.filename):
        raise UsageError("give a resource or -f, and not both")
    if options.filename and (options.selector or options.field_selector or options.all_namespaces):
        raise UsageError("-f names the objects, so it takes no selector and no -A")
    manifests = read_manifests(options)
    async with open_board() as board, open_client(options) as client:
        wait = _Wait(board, options.goal)
        with trio.move_on_after(options.timeout) as scope:
            if manifests:
                subjects = await _in_manifests(client, manifests, options)
            else:
                subjects = await _selected(client, options)
            if not subjects and options.goal != "delete":
                raise WaitFailed("no object matches")
            async with open_hidden_nursery() as nursery:
                for subject in subjects:
                    nursery.start_soon(wait.follow, subject, nursery.cancel_scope)
        if scope.cancelled_caught or wait.failure:
            lines = [wait.failure or "the time is up", *map(str, wait.pending.values())]
            raise WaitFailed("\n  ".join(lines))
    return board.stopper.status


async def _in_manifests(
    client: Client, manifests: list[Manifest], options: argparse.Namespace
) -> list[_Subject]:
    namespace, *others = parse_namespaces(options) or [client.namespace]
    if others:
        raise UsageError("with -f, give one namespace")
    entries = await read_entries(client, manifests, namespace)
    return [_Subject(e.collection, e.api_version, e.kind.kind, e.key) for e in entries]


async def _selected(client: Client, options: argparse.Namespace) -> list[_Subject]:
    subjects = []
    for target in await find_targets(client, options):
        collection, type = target.collection, (target.type.api_version, target.type.kind)
        if target.name and (target.namespace or not target.type.namespaced):
            subjects.append(_Subject(collection, *type, ObjectKey(target.namespace, target.name)))
        elif options.all or selectors_of(collection):
            subjects += [_Subject(collection, *type, key_of(o), o) for o in await collection.list()]
        else:
            raise UsageError("give names, a selector or --all")
    return subjects


@attrs.define
class _Wait:
    board: Board
    goal: str | HasCondition
    pending: dict[object, Progress] = attrs.Factory(dict)
    failure: str = ""

    async def follow(self, subject: _Subject, everything: trio.CancelScope) -> None:
        identity = subject.api_version, subject.kind, subject.key

        def hear(reason: str, *, done: bool = False) -> None:
            news = _progress(subject, reason, done=done)
            if self.pending.get(identity) != news:
                self.pending[identity] = news
                self.board.progress(news)

        condition: Callable[[Resource | None], object]
        if self.goal == "delete":
            condition, before, after = Deleted(None), "still exists", "has gone"
        elif self.goal == "create":
            condition, before, after = conditions.exists(), "does not exist", "exists"
        else:
            status, after = await self._on_status(subject)
            condition, before = _Overheard(condition=status, hear=hear), "has not been seen"
        if self.board.is_live:
            hear(before)
        else:  # it may be untrue already, so it is only for the report of a timeout
            self.pending[identity] = _progress(subject, before)
        try:
            await wait_for(subject.collection, subject.obj or subject.key.name, condition)
        except WaitFailed as failure:
            self.failure = self.failure or str(failure)
            everything.cancel()
        else:
            hear(after, done=True)
        self.pending.pop(identity, None)

    async def _on_status(self, subject: _Subject) -> tuple[Ready | HasCondition, str]:
        if isinstance(self.goal, HasCondition):
            return self.goal, f"has {self.goal.type}={self.goal.status}"
        is_custom = builtin_model(subject.api_version, subject.kind) is None
        return Ready(is_custom and await Source(subject.collection).has_conditions()), "is ready"


def _progress(subject: _Subject, reason: str, *, done: bool = False) -> Progress:
    return Progress(
        api_version=subject.api_version,
        kind=subject.kind,
        key=subject.key,
        done=done,
        reason=reason,
    )
