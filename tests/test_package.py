"""What importing the package does."""

import importlib
import subprocess
import sys

import pytest

from tests import surface

FOR_A_WATCH = {
    *("ktrio", "ktrio._core", "ktrio._model", "ktrio.models", "ktrio.models.meta_v1"),
    *("ktrio._config", "ktrio._transport", "ktrio._client", "ktrio._pickles", "ktrio._watch"),
    *("httptools", "msgspec", "typing_extensions"),
}
LIST_NEW_MODULES = """
import sys, attrs, httpx, trio
before = set(sys.modules)
{}
print(*(m.__name__ for k, m in sys.modules.items() if k not in before and hasattr(m, "__file__")))
"""


def loaded_by(code):
    """The libraries, the folders of ktrio and the API groups that `code` loads."""

    def part_of(module):
        top, *rest = module.split(".")
        is_group = module.startswith("ktrio.models.") and "._" not in module
        return module if is_group else ".".join([top, *rest[:1]]) if top == "ktrio" else top

    names = subprocess.check_output([sys.executable, "-c", LIST_NEW_MODULES.format(code)])
    return set(map(part_of, names.decode().split())) - sys.stdlib_module_names


def test_importing_ktrio_loads_only_what_a_plain_watch_needs():
    loaded = loaded_by("import ktrio")
    assert "ktrio._watch" in loaded
    assert loaded - FOR_A_WATCH == set()


def test_a_controller_loads_no_edge_and_no_extra():
    loaded = loaded_by("from ktrio import run_controller")
    edges = ("testing", "metrics", "probes", "webhooks", "_codegen", "_cli")
    assert "ktrio._controller" in loaded
    assert not loaded & {f"ktrio.{name}" for name in edges}
    assert not loaded & {"hypercorn", "prometheus_client", "rattler", "yaml"}


@pytest.mark.parametrize("name", surface.public_modules())
def test_dir_shows_every_public_name(name):
    module = importlib.import_module(name)
    assert set(module.__all__) <= set(dir(module))
