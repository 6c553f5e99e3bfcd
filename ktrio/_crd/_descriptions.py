"""The docstrings of users' classes and fields."""

import ast
import inspect
import sys
from functools import lru_cache
from itertools import pairwise
from typing import Any


def _users_classes(cls: type) -> list[type]:
    foreign = ("ktrio", "builtins", "typing", "abc")
    return [base for base in cls.__mro__ if base.__module__.partition(".")[0] not in foreign]


def class_description(cls: type) -> str | None:
    for base in _users_classes(cls):
        text = vars(base).get("__doc__")
        # A dataclass with no docstring gets its signature as one.
        if isinstance(text, str) and not text.startswith(f"{base.__name__}("):
            return inspect.cleandoc(text).strip()
    return None


def field_descriptions(cls: type) -> dict[str, str]:
    """The string after each field, by the field's name. Python keeps it only in the source."""
    found: dict[str, str] = {}
    for base in reversed(_users_classes(cls)):
        module = vars(base).get("_declared_in") or sys.modules.get(base.__module__)
        try:
            source = inspect.getsource(module) if module else ""
        except (OSError, TypeError):  # there is no file
            continue
        found |= _docstrings(source).get(base.__qualname__, {})
    return found


@lru_cache(maxsize=8)
def _docstrings(source: str) -> dict[str, dict[str, str]]:

    found: dict[str, dict[str, str]] = {}

    def visit(node: Any, scope: str) -> None:
        if isinstance(node, ast.ClassDef):
            found[scope + node.name] = {
                ast.unparse(field.target): inspect.cleandoc(after.value.value).strip()
                for field, after in pairwise(node.body)
                if isinstance(field, ast.AnnAssign)
                and isinstance(after, ast.Expr)
                and isinstance(after.value, ast.Constant)
                and isinstance(after.value.value, str)
            }
            scope += f"{node.name}."
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            scope += f"{node.name}.<locals>."
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, scope)

    visit(ast.parse(source), "")
    return found
