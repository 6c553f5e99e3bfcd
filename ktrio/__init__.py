"""A Kubernetes client for Trio, with watches that never silently lose a change."""

import importlib as _importlib
import typing as _typing

from ktrio._client import ApiResource, Client, Collection, ObjectList, Propagation, connect
from ktrio._config import (
    Config,
    ExecPlugin,
    Impersonation,
    KubeconfigContext,
    OidcLogin,
    load_config,
    load_contexts,
)
from ktrio._core import (
    AlreadyExists,
    ApiError,
    ApiWarning,
    BadRequest,
    CertificateError,
    ConfigError,
    Conflict,
    CredentialError,
    DecodeError,
    ExecFailed,
    Expired,
    Forbidden,
    Invalid,
    KtrioError,
    LeadershipLost,
    ManifestError,
    NotFound,
    NotOwned,
    ObjectKey,
    Retry,
    ServerError,
    TooManyRequests,
    TransportError,
    Unauthorized,
    UnknownResource,
    WaitFailed,
    __version__,
)
from ktrio._core import Notice as _Notice
from ktrio._core import publish as _publish
from ktrio._model import ResourceType
from ktrio._model import get_converter as _get_converter
from ktrio._pickles import alias_old_modules as _alias_old_modules
from ktrio._watch import Event, EventType, Marker, MarkerType, Watch, WatchStatistics, watch
from ktrio.models import (
    Column,
    MicroTime,
    Model,
    Object,
    Quantity,
    Resource,
    Rule,
    field,
    from_dict,
    to_dict,
)

if _typing.TYPE_CHECKING:
    import cattrs as _cattrs

    from ktrio import aio, blocking, conditions, notices
    from ktrio._cache import (
        Informer,
        Subscription,
        SubscriptionStatistics,
        dispatch,
        open_informer,
        wait_for,
    )
    from ktrio._controller import (
        Children,
        HasConditions,
        Later,
        QueueStatistics,
        Stalled,
        WorkQueue,
        add_finalizer,
        children,
        generation_changed,
        record_event,
        related,
        remove_finalizer,
        run,
        run_controller,
        run_per_object,
        set_condition,
        set_owner,
    )
    from ktrio._deploy import (
        Change,
        Manifest,
        Progress,
        apply_all,
        deploy,
        load_manifests,
        migrate_storage,
        run_job,
        undeploy,
    )
    from ktrio._election import lead
    from ktrio._operator import Context, Controller, Operator
    from ktrio._serve import serve
    from ktrio._streams import (
        LogLine,
        Logs,
        PodProcess,
        copy_from,
        copy_to,
        forward_port,
        logs,
        open_attach,
        open_exec,
        open_port,
        run_exec,
    )
    from ktrio.models import WebhookAddress, crd_for

    converter: _cattrs.Converter
    """The cattrs converter of models. Register hooks for your own types on it."""
else:
    # The rest is imported when first used, which spares a script that only reads or watches.
    def __getattr__(name):
        if name in ("aio", "blocking", "conditions", "notices"):
            return _importlib.import_module(f"ktrio.{name}")
        if name == "converter":
            return _get_converter()
        if name in __all__:
            for home in _LAZY:
                module = _importlib.import_module(f"ktrio.{home}")
                found = {n: getattr(module, n) for n in module.__all__ if n in __all__}
                _publish("ktrio", found.values())
                globals().update(found)
                if name in found:
                    return found[name]
        raise AttributeError(f"module 'ktrio' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


_LAZY = (
    "_cache",
    "_deploy",
    "_election",
    "_controller",
    "_streams",
    "_serve",
    "models",
    "_operator",
)

__all__ = [
    "AlreadyExists",
    "ApiError",
    "ApiResource",
    "ApiWarning",
    "BadRequest",
    "CertificateError",
    "Change",
    "Children",
    "Client",
    "Collection",
    "Column",
    "Config",
    "ConfigError",
    "Conflict",
    "Context",
    "Controller",
    "CredentialError",
    "DecodeError",
    "Event",
    "EventType",
    "ExecFailed",
    "ExecPlugin",
    "Expired",
    "Forbidden",
    "HasConditions",
    "Impersonation",
    "Informer",
    "Invalid",
    "KtrioError",
    "KubeconfigContext",
    "Later",
    "LeadershipLost",
    "LogLine",
    "Logs",
    "Manifest",
    "ManifestError",
    "Marker",
    "MarkerType",
    "MicroTime",
    "Model",
    "NotFound",
    "NotOwned",
    "Object",
    "ObjectKey",
    "ObjectList",
    "OidcLogin",
    "Operator",
    "PodProcess",
    "Progress",
    "Propagation",
    "Quantity",
    "QueueStatistics",
    "Resource",
    "ResourceType",
    "Retry",
    "Rule",
    "ServerError",
    "Stalled",
    "Subscription",
    "SubscriptionStatistics",
    "TooManyRequests",
    "TransportError",
    "Unauthorized",
    "UnknownResource",
    "WaitFailed",
    "Watch",
    "WatchStatistics",
    "WebhookAddress",
    "WorkQueue",
    "__version__",
    "add_finalizer",
    "aio",
    "apply_all",
    "blocking",
    "children",
    "conditions",
    "connect",
    "converter",
    "copy_from",
    "copy_to",
    "crd_for",
    "deploy",
    "dispatch",
    "field",
    "forward_port",
    "from_dict",
    "generation_changed",
    "lead",
    "load_config",
    "load_contexts",
    "load_manifests",
    "logs",
    "migrate_storage",
    "notices",
    "open_attach",
    "open_exec",
    "open_informer",
    "open_port",
    "record_event",
    "related",
    "remove_finalizer",
    "run",
    "run_controller",
    "run_exec",
    "run_job",
    "run_per_object",
    "serve",
    "set_condition",
    "set_owner",
    "to_dict",
    "undeploy",
    "wait_for",
    "watch",
]

_publish("ktrio", [globals().get(name) for name in __all__])
_publish("ktrio.notices", [_Notice])  # signatures name it before that module is imported
_alias_old_modules()
