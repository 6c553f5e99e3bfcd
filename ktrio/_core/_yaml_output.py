"""Write plain values as YAML that kubectl reads back unchanged, and that is safe to print."""

import functools
import json
import re
from typing import Any

from ktrio._core._text import printable


def yaml_document(record: Any) -> str:
    """Plain data, from `---` on, with no newline at the end."""
    import yaml  # a program in a pod never needs it

    try:
        text = yaml.dump(
            record, Dumper=_dumper(), allow_unicode=True, sort_keys=False, width=1 << 30
        )
    except RecursionError:
        text = json.dumps(record, separators=(",", ":"))  # which is YAML too
    # What PyYAML left raw is within double quotes, where our escapes are YAML's too.
    return "\n".join(["---", *map(printable, text.removesuffix("\n").split("\n"))])


@functools.cache
def _dumper() -> Any:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            style = None
            if not data.replace("\n", "").isprintable():
                style = '"'
            elif "\n" in data:
                style = "|"
            elif re.fullmatch(r"[yYnN]|[-+.]?[0-9][0-9a-fA-FoOxX_.+-]*", data):
                style = '"'  # a string to PyYAML, but maybe a boolean or a number to kubectl
            return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    Dumper.add_representer(str, Dumper.represent_str)
    return Dumper
