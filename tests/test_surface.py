"""The public API changes only on purpose, and a hover is enough to use each public name."""

import inspect
import re
import sys
import typing

import pytest

import ktrio
from tests import surface


@pytest.fixture(scope="module")
def values():
    return dict(surface.public_values())


@pytest.fixture(scope="module")
def callables(values):
    return {path: value for path, value in values.items() if surface.signature_of(value)}


def test_the_snapshot_is_up_to_date():
    assert surface.current() == surface.SNAPSHOT.read_text(), "if that is meant, run `make api`"


def test_a_changed_default_is_noticed(monkeypatch):
    monkeypatch.setitem(ktrio.watch.__kwdefaults__, "idle_timeout", 54321)
    assert "idle_timeout=54321" in surface.current()


def test_a_new_public_module_is_noticed(monkeypatch, tmp_path):
    (tmp_path / "novel.py").write_text("__all__ = ['answer']\nanswer = 42\n")
    monkeypatch.setattr(ktrio, "__path__", [*ktrio.__path__, str(tmp_path)])
    try:
        assert "ktrio.novel.answer" in dict(surface.exports())
    finally:
        del sys.modules["ktrio.novel"], ktrio.novel


def test_public_names_show_their_public_path(values):
    named = {p: v for p, v in values.items() if inspect.isclass(v) or inspect.isfunction(v)}
    assert {p: v.__module__ for p, v in named.items() if "._" in v.__module__} == {}


def test_a_method_names_the_public_class_that_has_it():
    assert ktrio.Collection.get.__qualname__ == "Collection.get"
    assert ktrio.NotFound.__init__.__qualname__ == "ApiError.__init__"


def explanation(path):
    """The docstring in the source. A member that has none takes that of a base class."""
    source = surface.source_of(path)
    bases = source.parent.mro() if source.parent.is_class else []
    found = [source, *(base[source.name] for base in bases if source.name in base.members)]
    return " ".join(each.docstring.value for each in found if each.docstring)


def where(path):
    source = surface.source_of(path)
    return f"{source.relative_package_filepath}: {path}"


def test_every_name_and_attribute_is_explained(values):
    names = [path for path in values if path.rpartition(".")[2] not in surface.PROTOCOLS]
    assert sorted(where(path) for path in names if not explanation(path)) == []


def test_options_are_spelt_out_and_explained(callables):
    unexplained = []
    for path, value in callables.items():
        words = re.findall(r"\w+", explanation(path))
        if isinstance(value, type):  # an option that is also an attribute is explained there
            words += [*surface.source_of(path).all_members]
            words += re.findall(r"\w+", value.__init__.__doc__ or "")
        for p in surface.signature_of(value).parameters.values():
            is_option = p.default is not p.empty and p.name != "task_status"
            is_open = p.kind is p.VAR_KEYWORD and not isinstance(value, type)
            if is_open or (is_option and p.name not in words):
                unexplained.append(f"{where(path)}({p.name}=)")
    assert sorted(unexplained) == []


def classes_in(hint):
    if isinstance(hint, type) and not typing.get_args(hint):
        yield hint
    for part in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from classes_in(part)
    if origin := typing.get_origin(hint):
        yield from classes_in(origin)


@pytest.mark.parametrize("module", surface.public_modules())
def test_the_types_in_public_signatures_are_public(module, callables):
    private = {
        f"{path}: {cls.__qualname__}"
        for path, value in callables.items()
        if value.__module__ == module
        for signature in [surface.signature_of(value)]
        for hint in [
            signature.return_annotation,
            *(p.annotation for p in signature.parameters.values()),
        ]
        for cls in classes_in(hint)
        if cls.__module__.startswith("ktrio") and "._" in cls.__module__
    }
    assert private == set()
