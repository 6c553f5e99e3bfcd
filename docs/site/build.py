"""Builds the site in build/docs/site, and fails on a link or an anchor that leads nowhere.

The pages keep the places that they have in the repository, so one link works in both.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import griffe

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build" / "docs"
PAGES = BUILD / "pages"
SNAPSHOT = ROOT / "tests" / "data" / "api.txt"
LINK = re.compile(r"(?ms)^```.*?^```|`[^`\n]*`|(?<=\]\()(?![a-z]+:)(?P<path>[^)#\s]+)(?=[)#])")
AS_THEY_ARE = {".md", ".png", ".svg"}


def write(name: Path, text: str) -> None:
    (PAGES / name).parent.mkdir(parents=True, exist_ok=True)
    (PAGES / name).write_text(text, encoding="utf-8")


def add(name: Path) -> None:
    """Copy a file or folder of the repository, with all that it links to. Code becomes a page."""
    source = ROOT / name
    if (PAGES / page_for(name)).exists():
        return
    if source.is_dir():
        files = sorted(p for p in source.rglob("*") if p.is_file() and p.suffix != ".pyc")
        links = "".join(f"- [`{p}`]({p})\n" for p in (f.relative_to(source) for f in files))
        add_page(page_for(name), f"# {name}\n\n{links}")
    elif name.suffix == ".md":
        add_page(name, source.read_text(encoding="utf-8"))
    elif name.suffix in AS_THEY_ARE:
        (PAGES / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, PAGES / name)
    else:
        code = source.read_text(encoding="utf-8")
        write(page_for(name), f"# {name}\n\n````{name.suffix[1:] or 'text'}\n{code}````\n")


def page_for(name: Path) -> Path:
    if (ROOT / name).is_dir():
        return name / "index.md"
    return name if name.suffix in AS_THEY_ARE else Path(f"{name}.md")


def add_page(name: Path, text: str) -> None:
    def follow(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]  # code
        target = Path(os.path.normpath(name.parent / match["path"]))
        if not (ROOT / target).exists():
            raise SystemExit(f"{name}: the link to {match['path']} leads nowhere")
        add(target)
        return os.path.relpath(page_for(target), name.parent)

    write(name, "")  # pages link to each other
    write(name, LINK.sub(follow, text))


def public_modules(module: griffe.Module) -> Iterator[griffe.Module]:
    if module.exports:  # the generated API groups have none, and no prose
        yield module
    for name, child in sorted(module.members.items()):
        if isinstance(child, griffe.Module) and not name.startswith("_"):
            yield from public_modules(child)


def options_for(cls: griffe.Class | griffe.Alias, public: set[str]) -> dict[str, object]:
    # What a private base gives a class has no other place in the reference.
    hidden = [base for base in cls.mro() if base.canonical_path not in public]
    inherited = {name for base in hidden for name in base.members if not name.startswith("_")}
    return {
        "inherited_members": sorted(inherited),
        "show_bases": not hidden,
        # The snapshot has no signature for a class that only ktrio makes.
        "merge_init_into_class": f"class {cls.path}(" in SNAPSHOT.read_text(),
        # A field's value is its default, but what __init__ assigns is an internal.
        "show_attribute_values": "__init__" not in cls.members,
    }


def add_reference() -> Iterator[tuple[str, Path]]:
    """Write a page for each public module."""
    package = griffe.load("ktrio", search_paths=[ROOT])
    assert isinstance(package, griffe.Module)
    exports = {module: list(map(str, module.exports or ())) for module in public_modules(package)}
    public = {module[name].canonical_path for module, names in exports.items() for name in names}
    homes: dict[str, str] = {}
    for module, names in exports.items():
        parts = [f"# {module.path}", module.docstring.value if module.docstring else ""]
        for name in sorted(names, key=str.lower):
            member, path = module[name], f"{module.path}.{name}"
            if (home := homes.setdefault(member.canonical_path, path)) != path:
                parts.append(f"## {name}\n\nThe same as [`{home}`][{home}].")
            elif not member.is_module:
                options = options_for(member, public) if member.is_class else {}
                parts.append(f"::: {path}\n    options: {json.dumps(options)}")
        page = Path("reference", f"{module.path}.md")
        write(page, "\n\n".join(parts) + "\n")
        yield module.path, page
    page = Path("reference", "groups.md")
    write(page, "\n".join(index_of_groups()) + "\n")
    yield "Built-in API groups", page


def index_of_groups() -> Iterator[str]:
    """The kinds of each generated module, read from their class statements."""
    yield "# Built-in API groups\n"
    yield (
        "Each module of `ktrio.models` has the kinds of one API version, and the classes of their "
        "parts. [Models](../docs/models.md) says how fields are named, and `kubectl explain` what "
        "they mean."
    )
    for file in sorted((ROOT / "ktrio" / "models").glob("[a-z]*.py")):
        kinds = {
            node.name: ({each.arg: ast.literal_eval(each.value) for each in node.keywords}, node)
            for node in ast.parse(file.read_text(encoding="utf-8")).body
            if isinstance(node, ast.ClassDef) and "Resource" in map(ast.unparse, node.bases)
        }
        if not kinds:  # it holds only parts of another group's kinds
            continue
        (api_version,) = {options["api_version"] for options, _ in kinds.values()}
        yield f"\n## {file.stem}\n\n`ktrio.models.{file.stem}` is for `{api_version}`.\n"
        yield "| Kind | Scope | Fields beside `metadata` |\n|---|---|---|"
        for name, (options, node) in kinds.items():
            scope = "Namespace" if options.get("namespaced", True) else "Cluster"
            scope = (
                scope if options.get("addressable", True) else "Only a request's or a reply's body"
            )
            yield f"| `{name}` | {scope} | {', '.join(fields_of(node))} |"


def fields_of(cls: ast.ClassDef) -> Iterator[str]:
    for node in cls.body:
        if isinstance(node, ast.AnnAssign):
            # A bar would end the table's cell.
            hint = ast.unparse(node.annotation).removesuffix(" | None").replace(" | ", " or ")
            yield f"`{ast.unparse(node.target)}: {hint}`"


def main() -> int:
    shutil.rmtree(BUILD, ignore_errors=True)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r"(?m)^\| \[.*?\]\((docs/[^)#]+\.md)\)", readme)
    found = sorted(str(page.relative_to(ROOT)) for page in (ROOT / "docs").rglob("*.md"))
    manual = list(dict.fromkeys([*listed, *found]))  # in the order of the README's table
    front = [name for name in ("README.md", "CHANGELOG.md") if (ROOT / name).exists()]
    for name in [*front, *manual]:
        add(Path(name))
    reference = ", ".join(f'{{ "{title}" = "{page}" }}' for title, page in add_reference())
    sections = f"{{ Manual = {json.dumps(manual)} }}, {{ Reference = [{reference}] }}"
    config = BUILD / "zensical.toml"
    nav = f"nav = [{', '.join(map(json.dumps, front))}, {sections}]\n"
    config.write_text((HERE / config.name).read_text() + nav)
    # With this environment's ruff on the path, long signatures are wrapped.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # --strict: an anchor that does not exist is an error.
    command = [sys.executable, "-m", "zensical", "build", "--strict"]
    return subprocess.call(command, cwd=BUILD, env={**os.environ, "PATH": path})


if __name__ == "__main__":
    sys.exit(main())
