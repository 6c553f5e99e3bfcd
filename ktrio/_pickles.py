"""Stored pickles of models name modules whose classes have moved since. They must load.

So `_model` exports every class that they name, whether or not any code imports it from there.
"""

import sys

from ktrio import _client, _model


def alias_old_modules() -> None:
    for name in ("_model", "_object", "_quantity", "_resource", "_secrets"):
        sys.modules[f"ktrio.models.{name}"] = _model
    sys.modules["ktrio._api"] = sys.modules["ktrio._api._pages"] = _client  # for what `list` gave
