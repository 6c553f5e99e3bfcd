"""`ktrio crd`."""

import argparse
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from ktrio._cli._arguments import Parser
from ktrio._cli._console import write_document
from ktrio._core import yaml_document
from ktrio.models import Resource, crd_for, to_dict
from ktrio.models.apiextensions_v1 import CustomResourceDefinition


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("modules", metavar="MODULE", nargs="+", help="such as shop.api or api.py; it is imported")
    add("-o", "--output", metavar="FILE", type=Path, help="default: standard output")


async def run(options: argparse.Namespace) -> int:
    modules = [_load(name) for name in options.modules]
    try:
        definitions = _definitions(modules)
    except TypeError as error:  # a class that has no schema
        raise ValueError(str(error)) from None
    if not definitions:
        raise ValueError(
            f"no kind is declared in {', '.join(options.modules)}: name the module that has "
            "your subclass of Resource, or a value made by crd_for at its top level"
        )
    text = "".join(yaml_document(to_dict(crd)) + "\n" for crd in definitions)
    write_document(text, options.output)
    return 0


def _load(name: str) -> ModuleType:
    path = Path(name)
    is_file = path.suffix == ".py"
    if not (path.is_file() if is_file else all(map(str.isidentifier, name.split(".")))):
        raise ValueError(f"{name} is neither a Python file nor a module's name")
    try:
        with redirect_stdout(sys.stderr):  # what it prints is no part of the YAML
            return _load_file(path.resolve()) if is_file else _import(name, Path.cwd())
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" ({f.filename}, line {f.lineno})" for f in frames if f.name == "<module>"]
        problem = f"{type(error).__name__}: {error}{''.join(places[-1:])}"
        raise ValueError(f"cannot import {name}: {problem}") from error


def _import(name: str, root: Path) -> ModuleType:
    sys.path.insert(0, str(root))
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    """It finds its package, or else its neighbours as it would if Python ran it."""
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents))
    if packages:
        root = packages[-1].parent
        name = ".".join(path.relative_to(root).with_suffix("").parts)
        return _import(name.removesuffix(".__init__"), root)
    sys.path.insert(0, str(path.parent))
    name = path.stem.replace(".", "_")
    while name in sys.modules:  # a file may well be called operator.py or types.py
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _definitions(modules: list[ModuleType]) -> list[CustomResourceDefinition]:
    """Those that the modules made themselves, and one for each of their other kinds."""
    made: dict[str, CustomResourceDefinition] = {}
    kinds: dict[str, list[type[Resource]]] = {}
    for module in modules:
        for value in _values(module):
            if isinstance(value, CustomResourceDefinition):
                if made.setdefault(value.metadata.name, value) != value:
                    raise ValueError(f"there are two definitions of {value.metadata.name}")
            elif isinstance(value, type) and issubclass(value, Resource):
                # A kind that was imported from elsewhere belongs to another program.
                is_own = f"{value.__module__}.".startswith(f"{module.__name__}.")
                if is_own and (place := vars(value).get("_type")):
                    versions = kinds.setdefault(f"{place.plural}.{place.group}", [])
                    versions += [] if value in versions else [value]
    for name, versions in kinds.items():
        if name not in made:
            made[name] = crd_for(*_stored_first(versions))
    return [made[name] for name in sorted(made)]


def _values(module: ModuleType) -> Iterator[object]:
    for value in vars(module).values():
        yield from value if isinstance(value, list | tuple) else [value]


def _stored_first(versions: list[type[Resource]]) -> list[type[Resource]]:
    stored = [cls for cls in versions if cls._type and cls.__name__ == cls._type.kind]
    if len(versions) > 1 and len(stored) != 1:
        names = ", ".join(cls.__name__ for cls in versions)
        raise ValueError(
            f"say which version is stored: put CRD = crd_for({names}) in the module, "
            "with that one first"
        )
    return sorted(versions, key=lambda cls: cls not in stored)
