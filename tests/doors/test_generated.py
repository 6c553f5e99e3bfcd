"""The doors have the signatures of the Trio source, and an editor can follow them."""

import inspect
import subprocess
import sys

import pytest

import ktrio
from tests.doors import generate
from tests.typecheck import mypy


@pytest.mark.parametrize("door", generate.DOORS)
def test_a_door_has_not_drifted(door):
    stored = generate.path_of(door).read_text(encoding="utf-8")
    assert generate.generate(door) == stored, "run `python -m tests.doors.generate`"


def functions(door):
    for name in door.__all__:
        ours, theirs = getattr(door, name), getattr(ktrio, name, None)
        if inspect.isfunction(ours):
            yield ours, theirs
        elif theirs is not None:
            for method, function in inspect.getmembers(theirs, inspect.isfunction):
                if not method.startswith("_") and method != "send_to":
                    yield getattr(ours, method), function


@pytest.mark.parametrize("door", [ktrio.blocking, ktrio.aio])
def test_options_and_defaults_are_those_of_trio(door):
    def options(function):
        found = inspect.signature(function).parameters.values()
        return {p.name: (p.kind, p.default) for p in found if p.name != "task_status"}

    pairs = list(functions(door))
    assert len(pairs) > 40
    for ours, theirs in pairs:
        added = {"timeout": (inspect.Parameter.KEYWORD_ONLY, None)}
        assert options(ours) in (options(theirs), added | options(theirs)), ours


PROGRAM = """
from typing import assert_type

import ktrio
from ktrio.models.autoscaling_v1 import Scale
from ktrio.models.core_v1 import Pod

pods = ktrio.blocking.connect().resource(Pod).with_label("app", "web")
assert_type(pods.get("web"), Pod)
assert_type(pods.get("web", subresource="scale"), Scale)
assert_type(ktrio.blocking.wait_for(pods, "web", ktrio.conditions.ready(), timeout=1), Pod)
for event in ktrio.blocking.watch(pods, timeout=1):
    assert_type(event.object, Pod)
with ktrio.blocking.open_informer(pods) as informer:
    assert_type(next(informer.subscribe()).previous, Pod | None)
with ktrio.blocking.forward_port(pods, "web", 80) as port:
    assert_type(port, int)
ktrio.aio.watch(pods)  # type: ignore[call-overload]


async def main() -> None:
    async with ktrio.aio.connect() as client:
        assert_type(await client.resource(Pod).get("web"), Pod)
        async with ktrio.aio.watch(client.resource(Pod), markers=True) as events:
            assert_type(await anext(events), ktrio.Event[Pod] | ktrio.Marker)
        async for line in ktrio.aio.logs(client.resource(Pod)):
            assert_type(line, ktrio.LogLine)
"""


def test_a_type_checker_knows_what_comes_back(tmp_path, tmp_path_factory):
    (tmp_path / "doors.py").write_text(PROGRAM)
    output = mypy(tmp_path / "doors.py", tmp_path_factory)
    assert output.startswith("Success"), output


def test_neither_door_is_loaded_until_it_is_used():
    code = (
        "import sys, ktrio; assert 'ktrio._doors' not in sys.modules; "
        "ktrio.blocking.connect; assert 'ktrio.aio' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=generate.ROOT, check=True)
