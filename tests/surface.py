"""The public API as text. `make api` writes it to tests/data/api.txt."""

import enum
import functools
import importlib
import inspect
import pkgutil
import typing
from pathlib import Path

import griffe

import ktrio
from ktrio import _cli
from ktrio._cli._arguments import Parser

SNAPSHOT = Path(__file__).parent / "data" / "api.txt"
# Functions make these, so their constructors are ours alone.
MADE_FOR_YOU = {
    *("Children", "Client", "Collection", "FaultProxy", "Informer", "Logs", "Nodes"),
    *("PodProcess", "Subscription", "Watch", "Context"),
    *("ForwardedPort", "ReceiveStream", "SendStream", "Stream"),
}
PROTOCOLS = {"__aenter__", "__aiter__", "__anext__", "__call__", "__enter__", "__iter__", "__len__"}


def _modules_in(package):
    yield package.__name__
    for found in pkgutil.iter_modules(getattr(package, "__path__", ()), f"{package.__name__}."):
        if "._" in found.name:
            continue
        if _is_generated(found.name):
            yield found.name  # slow to import, and only its name is wanted
        else:
            yield from _modules_in(importlib.import_module(found.name))


def _is_generated(module):
    return module.startswith("ktrio.models.")


def public_modules():
    return [module for module in _modules_in(ktrio) if not _is_generated(module)]


@functools.cache
def _source():
    # Only the source shows an attribute's docstring, or an attribute that __init__ sets.
    return griffe.load("ktrio", search_paths=[Path(ktrio.__file__).parents[1]])


def source_of(path):
    return _source()[path.removeprefix("ktrio.")]


def exports():
    """Each public name, by the path that a user writes."""
    for module in map(importlib.import_module, public_modules()):
        for name in sorted(module.__all__):
            yield f"{module.__name__}.{name}", getattr(module, name)


def members(path, cls):
    """A class's public members, apart from those of a public base. An attribute's value is None."""
    source = source_of(path)
    public = {value.__name__ for _, value in exports() if isinstance(value, type)}
    own = [source, *(base for base in source.mro() if base.name not in public)]
    for name in sorted({name for part in own for name in part.members}):
        if not name.startswith("_") or name in PROTOCOLS:
            value = inspect.getattr_static(cls, name, None)
            value = getattr(value, "__func__", value)
            yield name, value if inspect.isfunction(value) else None


def public_values():
    """Each public class, function and member, once."""
    seen = set()
    for path, value in exports():
        if not callable(value) or id(value) not in seen:
            seen.add(id(value))
            yield path, value
            if isinstance(value, type):
                yield from ((f"{path}.{name}", found) for name, found in members(path, value))


def signature_of(value):
    """`None` for what a user does not call, and for what has no signature of its own."""
    if isinstance(value, type):
        inherited = issubclass(value, BaseException) and not inspect.isfunction(value.__init__)
        abstract = issubclass(value, enum.Enum) or typing.Protocol in value.__bases__
        if inherited or abstract or value.__name__ in MADE_FOR_YOU:
            return None
    elif not inspect.isfunction(value) or value.__module__ == "ktrio.testing.fixtures":
        return None
    return inspect.signature(value)


class _Text(str):
    __repr__ = str.__str__


def _call(value):
    """The parameters, without annotations: each version of Python spells those its own way."""

    def bare(p):
        plain = p.default is p.empty or isinstance(p.default, str | bytes | int | float | None)
        plain = plain or isinstance(p.default, tuple | ktrio.Retry)
        return p.replace(annotation=p.empty, default=p.default if plain else _Text("..."))

    if (signature := signature_of(value)) is None:
        return ""
    parameters = list(map(bare, signature.parameters.values()))
    if parameters and parameters[0].name in ("self", "cls") and "." in value.__qualname__:
        del parameters[0]
    return str(inspect.Signature(parameters))


def _function(name, value):
    return f"{'async ' * inspect.iscoroutinefunction(value)}{name}{_call(value)}"


def _public_bases(cls):
    for base in cls.__bases__:
        yield from _public_bases(base) if "._" in base.__module__ else [base.__name__]


def _class(path, cls):
    bases = [name for name in _public_bases(cls) if name not in ("object", "Generic")]
    yield f"class {path}{_call(cls)}{' < ' * bool(bases)}{', '.join(bases)}"
    found = dict(members(path, cls))
    if attributes := [f".{name}" for name, value in found.items() if value is None]:
        yield f"    {' '.join(attributes)}"
    yield from (f"    {_function(name, value)}" for name, value in found.items() if value)


def _api():
    homes = {}
    for path, value in exports():
        if callable(value) and homes.setdefault(id(value), path) != path:
            yield f"{path} = {homes[id(value)]}"
        elif isinstance(value, type):
            yield from _class(path, value)
        else:
            yield _function(path, value)
    # Their classes and fields show in the diff of the generated files.
    yield from filter(_is_generated, _modules_in(ktrio))


def _flags():
    for name in _cli._COMMANDS:
        parser = Parser(name, "")
        importlib.import_module(f"ktrio._cli._{name}").add_arguments(parser)
        yield f"$ ktrio {name}"
        for action in parser._actions:
            if action.dest != "help":
                value = "|".join(map(str, action.choices or ["VALUE"]))
                flags = ", ".join(action.option_strings) or action.dest
                yield f"    {flags} {value}" if action.nargs != 0 else f"    {flags}"


def current():
    return "".join(f"{line}\n" for line in [*_api(), *_flags()])


if __name__ == "__main__":
    SNAPSHOT.write_text(current())
